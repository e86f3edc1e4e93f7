/* Who besides the owner may read the log. The group and mode of audit.jsonl say it, and each new
 * file of the log gets the same. The lock is never shared, since its holder stops every run. */
#pragma once

#include "state/audit.h"

/* Where the holder of the prune lock writes a file before it gets its name. */
#define AUDIT_DRAFT AUDIT_SEGMENTS "/.draft"

/* Makes `name` anew, to write, and as readable as the file at `model`. -1 with errno. */
int audit_create_file(const struct state *state, const char *name, int model);
/* These two sync the file and its new name. False with errno. */
MUST_USE bool audit_commit_draft(const struct state *state, int fd, const char *name);
MUST_USE bool audit_replace_file(const struct state *state, const char *name, struct bytes content,
                                 int model);
/* Where the owner cannot give `fd` that group, it stays private. */
void audit_copy_access(int fd, int model);

/* Lets `group` read the log, or with NULL nobody but the owner. */
MUST_USE bool audit_share(const struct state *state, const char *group, struct error *err);
