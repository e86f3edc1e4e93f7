/* Each of these makes the directories on the way too. Failures leave errno, and nothing here
 * allocates. They follow links, so the caller makes those last. */
#pragma once

#include <sys/types.h>

#include "core/base/macros.h"

/* A new file, open for writing, or -1. */
int make_file(int dir, const char *path, mode_t mode);
MUST_USE bool make_dir(int dir, const char *path);
MUST_USE bool make_link(int dir, const char *path, const char *target);
