#include "helper/egress/lockdown.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <malloc.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "core/os/privilege.h"
#include "helper/egress/protocol.h"
#include "sandbox/jail/jail.h"

enum { DESCRIPTORS_MAX = 2048 };
#define DATA_BYTES_MAX (512 * MIB) /* thread stacks count, touched or not */

static const char *const readable[] = {
    /* libcurl, and the resolver's modules */
    "/usr",
    "/lib",
    "/lib64",
    "/etc/ld.so.cache",
    /* names */
    "/etc/hosts",
    "/etc/resolv.conf",
    "/etc/nsswitch.conf",
    "/etc/host.conf",
    "/etc/gai.conf",
    "/run/systemd/resolve",
    "/run/resolvconf",
    "/run/NetworkManager",
    /* authorities */
    "/etc/ssl/certs",
    "/etc/pki/tls/certs",
    "/etc/pki/ca-trust",
    "/etc/ca-certificates",
};

/* Any other call fails with ENOSYS: clone3 too, whose flags a filter cannot read. */
static const int allowed_calls[] = {
    /* descriptors */
    SCMP_SYS(read),
    SCMP_SYS(pread64),
    SCMP_SYS(write),
    SCMP_SYS(writev),
    SCMP_SYS(close),
    SCMP_SYS(fcntl),
    SCMP_SYS(lseek),
    SCMP_SYS(poll),
    SCMP_SYS(ppoll),
    SCMP_SYS(eventfd2),
    SCMP_SYS(pipe2),
    /* sockets */
    SCMP_SYS(accept4),
    SCMP_SYS(connect),
    SCMP_SYS(shutdown),
    SCMP_SYS(sendto),
    SCMP_SYS(sendmsg),
    SCMP_SYS(sendmmsg),
    SCMP_SYS(recvfrom),
    SCMP_SYS(recvmsg),
    SCMP_SYS(getsockopt),
    SCMP_SYS(setsockopt),
    SCMP_SYS(getsockname),
    SCMP_SYS(getpeername),
    /* files; opening is below */
    SCMP_SYS(fstat),
    SCMP_SYS(stat),
    SCMP_SYS(newfstatat),
    SCMP_SYS(statx),
    /* memory and threads */
    SCMP_SYS(brk),
    SCMP_SYS(mmap),
    SCMP_SYS(munmap),
    SCMP_SYS(mremap),
    SCMP_SYS(mprotect),
    SCMP_SYS(madvise),
    SCMP_SYS(futex),
    SCMP_SYS(set_robust_list),
    SCMP_SYS(rseq),
    SCMP_SYS(sched_yield),
    SCMP_SYS(rt_sigaction),
    SCMP_SYS(rt_sigprocmask),
    SCMP_SYS(rt_sigreturn),
    SCMP_SYS(restart_syscall),
    SCMP_SYS(exit),
    SCMP_SYS(exit_group),
    /* facts */
    SCMP_SYS(getrandom),
    SCMP_SYS(clock_gettime),
    SCMP_SYS(gettimeofday),
    SCMP_SYS(getpid),
    SCMP_SYS(gettid),
    SCMP_SYS(getuid),
    SCMP_SYS(geteuid),
    SCMP_SYS(getgid),
    SCMP_SYS(getegid),
    SCMP_SYS(uname),
    SCMP_SYS(sysinfo),
};

/* Each is allowed where the `mask` of one argument is `value`. */
static const struct {
    int call;
    unsigned argument;
    uint32_t mask;
    uint32_t value;
} narrowed_calls[] = {
    {SCMP_SYS(openat), 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY},
    {SCMP_SYS(clone), 0, CLONE_THREAD, CLONE_THREAD},
    {SCMP_SYS(socket), 0, UINT32_MAX, AF_INET}, /* and so no local daemon's socket */
    {SCMP_SYS(socket), 0, UINT32_MAX, AF_INET6},
    {SCMP_SYS(socketpair), 1, 0xf, SOCK_STREAM}, /* libcurl wakes itself with one */
    {SCMP_SYS(ioctl), 1, UINT32_MAX, FIONREAD},  /* the resolver sizes an answer */
};

bool lockdown_hide(struct error *err)
{
    closefrom(CHANNEL_FD + 1);
    /* A terminal signals the whole group, and the runner decides when this process ends. */
    static const int ignored[] = {SIGPIPE, SIGINT, SIGHUP};
    for (size_t i = 0; i < LEN(ignored); i++)
        signal(ignored[i], SIG_IGN);
    return (prctl(PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL) == 0 && chdir("/") == 0) ||
           fail_errno(err, REASON_ISOLATION, "cannot hide its memory");
}

static bool set_limits(void)
{
    mallopt(M_ARENA_MAX, 2);
    return privilege_lower_limit(RLIMIT_CORE, 0) && privilege_lower_limit(RLIMIT_FSIZE, 0) &&
           privilege_lower_limit(RLIMIT_NOFILE, DESCRIPTORS_MAX) &&
           privilege_lower_limit(RLIMIT_DATA, DATA_BYTES_MAX);
}

static bool restrict_files(void)
{
    const struct landlock_ruleset_attr handled = {(LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1};
    if (!jail_landlock_abi())
        return true;
    AUTO_FD int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    for (size_t i = 0; ruleset >= 0 && i < LEN(readable); i++) {
        AUTO_FD int fd = open(readable[i], O_PATH | O_CLOEXEC);
        const struct landlock_path_beneath_attr rule = {LANDLOCK_ACCESS_FS_READ_FILE, fd};
        if (fd >= 0 &&
            syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
            return false;
    }
    return ruleset >= 0 && syscall(SYS_landlock_restrict_self, ruleset, 0) == 0;
}

static bool restrict_calls(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    int outcome = filter ? 0 : -ENOMEM;
    for (size_t i = 0; outcome == 0 && i < LEN(allowed_calls); i++)
        outcome = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed_calls[i], 0);
    for (size_t i = 0; outcome == 0 && i < LEN(narrowed_calls); i++)
        outcome = seccomp_rule_add(filter, SCMP_ACT_ALLOW, narrowed_calls[i].call, 1,
                                   SCMP_CMP(narrowed_calls[i].argument, SCMP_CMP_MASKED_EQ,
                                            narrowed_calls[i].mask, narrowed_calls[i].value));
    if (outcome == 0)
        outcome = seccomp_load(filter);
    seccomp_release(filter);
    errno = -outcome;
    return outcome == 0;
}

bool lockdown_confine(struct error *err)
{
    static const struct {
        const char *name;
        bool (*apply)(void);
    } steps[] = {
        {"set its limits", set_limits},
        {"leave root for uid 65534, which takes CAP_SETUID and CAP_SETGID", privilege_leave_root},
        {"drop its privileges", privilege_drop}, /* the next two need no_new_privs */
        {"apply Landlock", restrict_files},
        {"apply seccomp", restrict_calls},
    };
    for (size_t i = 0; i < LEN(steps); i++)
        if (!steps[i].apply())
            return fail_errno(err, REASON_ISOLATION, "cannot %s", steps[i].name);
    return true;
}
