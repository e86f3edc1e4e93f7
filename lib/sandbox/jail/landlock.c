/* Landlock says again what the mounts say, and covers what a read-only mount lets through: the
 * FIFOs and sockets in it. */
#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "sandbox/jail/inside.h"

/* The kernel may be newer than its installed headers. */
enum {
    ACCESS_OF_ABI_1 = (1 << 13) - 1,
    ACCESS_REFER = 1 << 13,
    ACCESS_TRUNCATE = 1 << 14,
    ACCESS_IOCTL_DEV = 1 << 15,
    ACCESS_RESOLVE_UNIX = 1 << 16,
    SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS = 3,
};

struct ruleset {
    uint64_t handled_access_fs;
    uint64_t handled_access_net;
    uint64_t scoped;
};

int jail_landlock_abi(void)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    return abi >= 2 ? (int)abi : 0; /* the first forbids every rename between directories */
}

static bool allow(int ruleset, const char *path, uint64_t access)
{
    AUTO_FD int fd = open(path, O_PATH | O_CLOEXEC);
    const struct landlock_path_beneath_attr rule = {.allowed_access = access, .parent_fd = fd};
    return fd >= 0 &&
           syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
}

bool landlock_apply(struct inside *inside)
{
    const int abi = inside->plan->landlock_abi;
    if (!abi)
        return true;
    const uint64_t all = ACCESS_OF_ABI_1 | ACCESS_REFER | (abi >= 3 ? ACCESS_TRUNCATE : 0U) |
                         (abi >= 5 ? ACCESS_IOCTL_DEV : 0U) | (abi >= 9 ? ACCESS_RESOLVE_UNIX : 0U);
    const uint64_t reading =
        LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
    const uint64_t devices =
        all & (LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE | ACCESS_IOCTL_DEV);
    const struct ruleset handled = {all, 0, abi >= 6 ? SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS : 0};

    AUTO_FD int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (ruleset < 0 || !allow(ruleset, "/", reading) || !allow(ruleset, "/dev", devices))
        return false;
    for (size_t i = 0; i < LEN(writable_places); i++)
        if (!allow(ruleset, writable_places[i], all))
            return false;
    return syscall(SYS_landlock_restrict_self, ruleset, 0) == 0;
}
