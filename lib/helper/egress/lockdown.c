#include "helper/egress/lockdown.h"

#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

static const struct resource_limit limits[] = {
    {RLIMIT_CORE, 0},
    {RLIMIT_FSIZE, 0},
    {RLIMIT_NOFILE, 2048},
    {RLIMIT_DATA, 512 * MIB}, /* thread stacks count, touched or not */
};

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

/* clone3 is not here, since a filter cannot read its flags. */
static const struct allowed_call calls[] = {
    /* descriptors */
    {SCMP_SYS(read)},
    {SCMP_SYS(pread64)},
    {SCMP_SYS(write)},
    {SCMP_SYS(writev)},
    {SCMP_SYS(close)},
    {SCMP_SYS(fcntl)},
    {SCMP_SYS(lseek)},
    {SCMP_SYS(poll)},
    {SCMP_SYS(ppoll)},
    {SCMP_SYS(eventfd2)},
    {SCMP_SYS(pipe2)},
    /* sockets */
    {SCMP_SYS(accept4)},
    {SCMP_SYS(connect)},
    {SCMP_SYS(shutdown)},
    {SCMP_SYS(sendto)},
    {SCMP_SYS(sendmsg)},
    {SCMP_SYS(sendmmsg)},
    {SCMP_SYS(recvfrom)},
    {SCMP_SYS(recvmsg)},
    {SCMP_SYS(getsockopt)},
    {SCMP_SYS(setsockopt)},
    {SCMP_SYS(getsockname)},
    {SCMP_SYS(getpeername)},
    /* files; opening is below */
    {SCMP_SYS(fstat)},
    {SCMP_SYS(stat)},
    {SCMP_SYS(newfstatat)},
    {SCMP_SYS(statx)},
    /* memory and threads */
    {SCMP_SYS(brk)},
    {SCMP_SYS(mmap)},
    {SCMP_SYS(munmap)},
    {SCMP_SYS(mremap)},
    {SCMP_SYS(mprotect)},
    {SCMP_SYS(madvise)},
    {SCMP_SYS(futex)},
    {SCMP_SYS(set_robust_list)},
    {SCMP_SYS(rseq)},
    {SCMP_SYS(sched_yield)},
    {SCMP_SYS(rt_sigaction)},
    {SCMP_SYS(rt_sigprocmask)},
    {SCMP_SYS(rt_sigreturn)},
    {SCMP_SYS(restart_syscall)},
    {SCMP_SYS(exit)},
    {SCMP_SYS(exit_group)},
    /* facts */
    {SCMP_SYS(getrandom)},
    {SCMP_SYS(clock_gettime)},
    {SCMP_SYS(gettimeofday)},
    {SCMP_SYS(getpid)},
    {SCMP_SYS(gettid)},
    {SCMP_SYS(getuid)},
    {SCMP_SYS(geteuid)},
    {SCMP_SYS(getgid)},
    {SCMP_SYS(getegid)},
    {SCMP_SYS(uname)},
    {SCMP_SYS(sysinfo)},
    /* only with these arguments */
    {SCMP_SYS(openat), 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY},
    {SCMP_SYS(clone), 0, CLONE_THREAD, CLONE_THREAD},
    {SCMP_SYS(socket), 0, UINT32_MAX, AF_INET}, /* and so no local daemon's socket */
    {SCMP_SYS(socket), 0, UINT32_MAX, AF_INET6},
    {SCMP_SYS(socketpair), 1, 0xf, SOCK_STREAM}, /* libcurl wakes itself with one */
    {SCMP_SYS(ioctl), 1, UINT32_MAX, FIONREAD},  /* the resolver sizes an answer */
};

bool egress_lock_down(struct error *err)
{
    const struct lockdown lockdown = {limits, LEN(limits), calls, LEN(calls), NAMES(readable)};
    mallopt(M_ARENA_MAX, 2);
    return lockdown_apply(&lockdown, err);
}
