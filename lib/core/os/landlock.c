#include "core/os/landlock.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/os/fd.h"

/* The kernel may be newer than its installed headers. */
enum {
    ACCESS_OF_ABI_1 = (1 << 13) - 1,
    ACCESS_REFER = 1 << 13,
    ACCESS_TRUNCATE = 1 << 14,
    ACCESS_IOCTL_DEV = 1 << 15,
    ACCESS_RESOLVE_UNIX = 1 << 16,
    SCOPE_ABSTRACT_SOCKETS = 1,
    SCOPE_SIGNALS = 2,
};

struct ruleset {
    uint64_t handled_access_fs;
    uint64_t handled_access_net;
    uint64_t scoped;
};

static const uint64_t rights[] = {
    [ALLOW_READING_FILES] = LANDLOCK_ACCESS_FS_READ_FILE,
    [ALLOW_EXECUTING_FILES] = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE,
    [ALLOW_READING] =
        LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR,
    [ALLOW_DEVICES] = LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE | ACCESS_IOCTL_DEV,
    [ALLOW_ALL] = UINT64_MAX,
};

int landlock_abi(void)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    return abi >= 2 ? (int)abi : 0; /* the first forbids every rename between directories */
}

static bool add_rule(int ruleset, const struct landlock_rule *rule, uint64_t known)
{
    for (size_t i = 0; i < rule->paths.count; i++) {
        AUTO_FD int fd = open(rule->paths.items[i], O_PATH | O_CLOEXEC);
        if (fd < 0 && rule->is_optional)
            continue;
        const struct landlock_path_beneath_attr beneath = {rights[rule->access] & known, fd};
        if (fd < 0 ||
            syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &beneath, 0) != 0)
            return false;
    }
    return true;
}

static bool restrict_to(int abi, uint64_t scopes, const struct landlock_rule rules[], size_t count)
{
    if (!abi)
        return true;
    const uint64_t known = ACCESS_OF_ABI_1 | ACCESS_REFER | (abi >= 3 ? ACCESS_TRUNCATE : 0U) |
                           (abi >= 5 ? ACCESS_IOCTL_DEV : 0U) |
                           (abi >= 9 ? ACCESS_RESOLVE_UNIX : 0U);
    const struct ruleset handled = {known, 0, abi >= 6 ? scopes : 0};
    AUTO_FD int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    for (size_t i = 0; ruleset >= 0 && i < count; i++)
        if (!add_rule(ruleset, &rules[i], known))
            return false;
    return ruleset >= 0 && syscall(SYS_landlock_restrict_self, ruleset, 0) == 0;
}

bool landlock_restrict(int abi, const struct landlock_rule rules[], size_t count)
{
    return restrict_to(abi, SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS, rules, count);
}

bool landlock_restrict_but_signals(int abi, const struct landlock_rule rules[], size_t count)
{
    return restrict_to(abi, SCOPE_ABSTRACT_SOCKETS, rules, count);
}
