/* Paths beneath a directory, through no link. Failures are -1 or false, with errno. */
#pragma once

#include <sys/types.h>

#include "core/base/macros.h"

/* As mkdir -p, and unlike the rest through links too: for a path that the user gave. */
bool dirs_make(const char *path, mode_t mode);
/* Opens the directory `path`, which may be ".". Given a `mode`, it makes what is missing. */
int dir_open(int top, const char *path, mode_t mode);
/* Removes `name` with all that it holds. That it is not there is no failure. */
bool dir_remove(int parent, const char *name);
/* The same, but it fails at a directory with entries that `may_empty` refuses. */
bool dir_remove_if(int parent, const char *name, bool (*may_empty)(int parent, int dir));
