/* What a shim of pyenv would run, worked out here since asking it takes ten times a whole start. */
#pragma once

#include "core/base/list.h"

/* The versions that are selected for the directory `cwd`, which may be NULL, in order. "system"
 * may be among them. */
struct strings pyenv_versions(struct pool *pool, const char *root, const char *cwd);
/* The directory of an installed version; "3.12" means the latest 3.12. NULL if there is none. */
const char *pyenv_prefix(struct pool *pool, const char *root, const char *version);
