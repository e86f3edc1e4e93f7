/* Partial strings: what is known of a string, with a HOLE for each stretch that is not. What comes
 * from here is at most about PARTIAL_MAX long, and a bare HOLE once the budget is spent. */
#pragma once

#include "contract/lint/script/script.h"

enum { PARTIAL_MAX = 4096 };

bool partial_is_whole(const char *text);
struct known_text partial_known(const char *text);

/* Appends UTF-8. A NUL becomes a hole, since a partial string cannot hold one. */
void partial_add_code_point(struct buf *out, uint32_t code_point);

/* `text`, with a hole for what goes beyond PARTIAL_MAX. */
const char *partial_bounded(struct script *script, const char *text);
const char *partial_add(struct script *script, const char *first, const char *second);
/* What holds of a string that is one of the two. */
const char *partial_merge(struct script *script, const char *one, const char *other);

/* Where `path` leads from `dir`. */
const char *partial_resolve(struct script *script, const char *dir, const char *path);
/* Where the file at `path` will be, even if that is absolute or begins with "..". */
const char *partial_in_workspace(struct script *script, const char *path);
const char *partial_dirname(struct script *script, const char *path);
const char *partial_basename(struct script *script, const char *path);

/* Reports a write to `path` from the working directory `dir`. */
void partial_write(struct script *script, struct call_site site, const char *dir, const char *path);
/* Reports a request. `method` is in either case. */
void partial_request(struct script *script, struct call_site site, const char *url,
                     const char *method);
