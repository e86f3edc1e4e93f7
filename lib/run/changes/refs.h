/* The refs in one layer of a git directory, read as the text that they may be. */
#pragma once

#include "run/changes/layer.h"

enum { REFS_MAX = 100000 };

/* Each appends pairs of a name, less "refs/", and an object id. What git would not take is passed
 * over, and so is all past REFS_MAX. */
void refs_parse_packed(struct pool *pool, struct bytes text, struct pairs *refs);
/* The entries before the newest, which refs/stash names, as stash-1 and so on. */
void refs_parse_stash_log(struct pool *pool, struct bytes text, struct pairs *refs);
/* All of them, sorted: packed, loose, stashed, and each HEAD that is detached. */
struct pairs refs_read(struct pool *pool, enum layer layer, int git_dir);
/* Its object id, or NULL. */
const char *refs_find(const struct pairs *refs, const char *name);
