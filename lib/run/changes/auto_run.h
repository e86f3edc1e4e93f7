/* Files that a tool on the host may run, or obey, with no one asking for it: when a directory is
 * entered, opened in an editor or an agent, or committed to. */
#pragma once

#include "contract/source/git.h"
#include "run/changes/change_set.h"

/* Appends where the hooks and the settings of the scope's repository really are, if that is
 * beneath `root`. */
void hooks_find(struct pool *pool, const struct git_scope *scope, const char *root,
                struct strings *hooks);
/* Appends what such a file, or one of `hooks`, leads to through `links`, which are in `root`. */
void hooks_follow_links(struct pool *pool, const char *root, const struct strings *links,
                        struct strings *hooks);
bool runs_unasked(const char *path, const struct strings *hooks);

/* Whether it makes a link through which a tool could write outside the directory, or into .git. */
bool makes_outward_link(const struct change *change);
