#include "sandbox/jail/mount_api.h"

#include <linux/fcntl.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

_Static_assert(MOUNT_READ_ONLY == MOUNT_ATTR_RDONLY && MOUNT_NO_SUID == MOUNT_ATTR_NOSUID &&
                   MOUNT_NO_DEV == MOUNT_ATTR_NODEV,
               "the flags are the kernel's");

int mount_clone(int dir, const char *path)
{
    return (int)syscall(SYS_open_tree, dir, path,
                        OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
}

bool mount_restrict(int tree, uint64_t flags)
{
    const struct mount_attr change = {.attr_set = flags, .propagation = MS_PRIVATE};
    return syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change,
                   sizeof change) == 0;
}

bool mount_attach(int tree, int dir, const char *path)
{
    return syscall(SYS_move_mount, tree, "", dir, path, MOVE_MOUNT_F_EMPTY_PATH) == 0;
}
