/* The part of the host's /etc that holds no secret. A file's mode does not tell, so a file is taken
 * only if it is byte for byte what a package shipped, or is on a short list. */
#pragma once

#include "core/base/list.h"
#include "sandbox/workspace/files.h"

/* Adds files and links to `out`, with absolute paths. */
void etc_files_collect(struct pool *pool, struct files *out);
/* Adds the paths whose change outdates those. */
void etc_files_sources(struct pool *pool, struct strings *out);
