/* Loads the filter that the build made from share/syscalls.txt. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "jail/inside.h"

#include "syscall_filters.inc"

#define PROGRAM(filter) ((struct sock_fprog){LEN(filter), (struct sock_filter *)(filter)})

bool seccomp_apply(struct inside *inside)
{
    const struct jail_plan *plan = inside->plan;
    const struct sock_fprog program = !plan->has_memory_cgroup ? PROGRAM(filter_without_cgroup)
                                      : plan->has_ip_sockets   ? PROGRAM(filter_with_ip)
                                                               : PROGRAM(filter_with_cgroup);
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0;
}
