/* Whether another user could have chosen what a path leads to, as sshd's StrictModes asks. */
#pragma once

#include <sys/stat.h>

#include "core/base/error.h"

/* A group that is the owner's alone, by the convention of equal ids, counts as the owner. */
bool others_can_write(const struct stat *info);

/* Fails unless only this user and root can change the file, or any directory or link on the way.
 * `path` is absolute. */
MUST_USE bool path_check_trusted(const char *path, struct error *err);
