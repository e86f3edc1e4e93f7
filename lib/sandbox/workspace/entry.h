/* Opening what is in a workspace. A program that only SIGSTOP holds may wake and replace any name,
 * so none of these follows a link. Failures are -1 or false, with errno. */
#pragma once

#include <sys/stat.h>

#include "core/base/macros.h"

bool entry_chmod(int dir, const char *name, mode_t mode);
/* For reading, if it is a plain file. The program's files are this user's, so `mode`, which is the
 * file's, cannot hide one: it is changed if need be, and put back. */
int entry_open_file(int dir, const char *name, mode_t mode, struct stat *info);
/* An O_PATH descriptor of the directory that `path` is in. */
int entry_open_parent(int workspace, const char *path);
