/* Loads the filter that the build made from share/syscalls.txt. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "jail/inside.h"

#include "syscall_filters.inc"

bool seccomp_apply(struct inside *inside)
{
    bool has_cgroup = inside->plan->has_memory_cgroup;
    const struct sock_fprog program = {
        .len = has_cgroup ? LEN(filter_with_cgroup) : LEN(filter_without_cgroup),
        .filter = (struct sock_filter *)(has_cgroup ? filter_with_cgroup : filter_without_cgroup),
    };
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0;
}
