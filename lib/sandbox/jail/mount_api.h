/* Mounts as descriptors. libc has wrappers only from 2.36, and before that its header and the
 * kernel's cannot be used together. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MOUNT_READ_ONLY = 1, MOUNT_NO_SUID = 2, MOUNT_NO_DEV = 4 };

/* A detached copy of what is mounted at and beneath `path`, or -1. */
int mount_clone(int dir, const char *path);
/* Sets `flags` throughout, and shuts out what the host mounts there later. */
bool mount_restrict(int tree, uint64_t flags);
bool mount_attach(int tree, int dir, const char *path);
