#include "helper/inspect/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "core/os/privilege.h"

#define MEMORY_BYTES_MAX (512 * MIB)
enum { DESCRIPTORS_MAX = 32 };

/* None opens anything. Any other fails with ENOSYS. */
static const int allowed_calls[] = {
    SCMP_SYS(read),      SCMP_SYS(pread64), SCMP_SYS(write), SCMP_SYS(lseek),
    SCMP_SYS(ftruncate), SCMP_SYS(fstat),   SCMP_SYS(close), SCMP_SYS(recvmsg),
    SCMP_SYS(sendmsg),   SCMP_SYS(brk),     SCMP_SYS(mmap),  SCMP_SYS(munmap),
    SCMP_SYS(mremap),    SCMP_SYS(madvise), SCMP_SYS(futex), SCMP_SYS(exit_group),
};

static bool restrict_calls(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    int outcome = filter ? 0 : -ENOMEM;
    for (size_t i = 0; outcome == 0 && i < LEN(allowed_calls); i++)
        outcome = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed_calls[i], 0);
    /* glibc's fstat. A filter cannot see that its path is empty, so this can tell whether a file
     * is there, though nothing of what it holds. */
    if (outcome == 0)
        outcome = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(newfstatat), 1,
                                   SCMP_A3(SCMP_CMP_EQ, AT_EMPTY_PATH));
    if (outcome == 0)
        outcome = seccomp_load(filter);
    seccomp_release(filter);
    errno = -outcome;
    return outcome == 0;
}

bool inspect_confine(int64_t file_bytes_max, int64_t cpu_ms, struct error *err)
{
    if (!privilege_lower_limit(RLIMIT_CORE, 0) ||
        !privilege_lower_limit(RLIMIT_FSIZE, (rlim_t)file_bytes_max) ||
        !privilege_lower_limit(RLIMIT_CPU, (rlim_t)cpu_ms / 1000 + 1) ||
        !privilege_lower_limit(RLIMIT_NOFILE, DESCRIPTORS_MAX) ||
        !privilege_lower_limit(RLIMIT_AS, MEMORY_BYTES_MAX))
        return fail_errno(err, REASON_ISOLATION, "cannot set its limits");
    /* In this order, since a change of user clears the signal. */
    if (chdir("/") != 0 || prctl(PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL) != 0 ||
        !privilege_leave_root() || !privilege_drop() ||
        prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL, 0UL, 0UL, 0UL) != 0)
        return fail_errno(err, REASON_ISOLATION, "cannot drop its privileges");
    return restrict_calls() || fail_errno(err, REASON_ISOLATION, "cannot apply seccomp");
}
