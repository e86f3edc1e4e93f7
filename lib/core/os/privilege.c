#include "core/os/privilege.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

bool privilege_lower_limit(int resource, rlim_t most)
{
    struct rlimit limit;
    if (getrlimit((unsigned)resource, &limit) < 0)
        return false;
    limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, most);
    return setrlimit((unsigned)resource, &limit) == 0;
}

/* /proc belongs to the host's root, under whatever number: nobody's, if it is not mapped. */
bool privilege_is_host_root(void)
{
    struct stat proc;
    if (stat("/proc", &proc) != 0)
        return geteuid() == 0;
    return proc.st_uid == geteuid() && proc.st_uid != NOBODY_ID;
}

bool privilege_leave_root(void)
{
    const bool is_host_root = privilege_is_host_root();
    if (geteuid() != 0 && !is_host_root)
        return true;
    if (setgroups(0, NULL) < 0 && is_host_root)
        return false;
    const bool has_left = setresgid(NOBODY_ID, NOBODY_ID, NOBODY_ID) == 0 &&
                          setresuid(NOBODY_ID, NOBODY_ID, NOBODY_ID) == 0;
    if (!has_left && (is_host_root || errno != EINVAL)) /* EINVAL: nobody is not mapped */
        return false;
    /* Changing ids set it to the host's default. */
    return prctl(PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL) == 0;
}

bool privilege_drop(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capset, &header, none) == 0 &&
           prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) == 0;
}
