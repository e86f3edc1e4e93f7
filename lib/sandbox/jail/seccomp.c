/* Loads the filter that the build made from share/syscalls.txt. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/os/gvisor.h"
#include "sandbox/jail/file_calls.h"
#include "sandbox/jail/inside.h"
#include "sandbox/jail/monitor.h"

#include "syscall_filters.inc"

#define PROGRAM(filter) ((struct sock_fprog){LEN(filter), (struct sock_filter *)(filter)})
#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))

static int load_both(const struct sock_fprog *first, const struct sock_fprog *second,
                     unsigned flags)
{
    struct sock_filter code[2 * FILTER_LEN_MAX];
    memcpy(code, first->filter, first->len * sizeof *code);
    memcpy(code + first->len, second->filter, second->len * sizeof *code);
    const struct sock_fprog program = {(unsigned short)(first->len + second->len), code};
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

/* Writes the rules for what only a pod's monitor hears of, and returns their length. */
static size_t write_pod_rules(const struct jail_spec *spec, struct sock_filter code[])
{
    const uint8_t count = spec->guards_inputs ? LEN(file_calls) : 0;
    const struct sock_filter head[] = {
        LOAD(arch),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, FILTER_ARCH, 0, (uint8_t)(count + 5)),
        LOAD(nr),
    };
    const struct sock_filter tail[] = {
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_connect, spec->has_ip_sockets ? 3 : 0, 3),
        LOAD(args[2]),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, sizeof(struct sockaddr_in), 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
    };
    memcpy(code, head, sizeof head);
    for (uint8_t i = 0; i < count; i++)
        code[LEN(head) + i] = (struct sock_filter)BPF_JUMP(
            BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)file_calls[i].number, (uint8_t)(count - i + 2), 0);
    memcpy(code + LEN(head) + count, tail, sizeof tail);
    return LEN(head) + count + LEN(tail);
}

/* Puts the calls that the monitor hears of ahead of the filter. A signal can make such a call fail
 * with EINTR, so they are only those of a program that is refused or nearly so, and with overlays
 * the renames, which no signal interrupts once the monitor has them. A pod adds its own. */
static int load_with_monitor(const struct inside *inside, const struct sock_fprog *filter)
{
    const struct jail_spec *spec = inside->spec;
    const uint8_t skips_sockets = inside->is_in_pod && !spec->has_ip_sockets ? 0 : 3;
    const bool has_overlays = spec->overlays.paths.count > 0;
    const struct sock_filter first[] = {
        LOAD(arch),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, FILTER_ARCH, 0, 13),
        LOAD(nr),
        BPF_STMT(BPF_JMP | BPF_JA, has_overlays ? 0 : 3),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, RENAME_CALL, 9, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_renameat, 8, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_renameat2, 7, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_close, 0, 3),
        LOAD(args[0]),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, (uint32_t)monitor_first_fd(spec->open_files), 0, 5),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, (uint32_t)spec->open_files, 4, 3),
        /* Not IPv6, which libraries try as they load, to learn whether the host has it. */
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, skips_sockets, 3),
        LOAD(args[0]),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AF_INET, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
    };
    enum { WAIT_KILLABLE_RECV = 1 << 5 };
    struct sock_filter code[FILTER_LEN_MAX];
    const size_t len = inside->is_in_pod ? write_pod_rules(spec, code) : 0;
    memcpy(code + len, first, sizeof first);
    const struct sock_fprog heard = {(unsigned short)(len + LEN(first)), code};
    const unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER;
    if (!has_overlays && !inside->is_in_pod)
        return load_both(&heard, filter, flags);
    const int listener = load_both(&heard, filter, flags | WAIT_KILLABLE_RECV); /* Linux 5.19 */
    return listener >= 0 || has_overlays ? listener : load_both(&heard, filter, flags);
}

/* Its forks enter their jails with setns(2), and then load the whole filter on top of this. Only
 * one filter of a process can have a monitor, so that is left to them. */
static bool load_for_template(const struct sock_fprog *filter)
{
    const struct sock_filter first[] = {
        LOAD(arch),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, FILTER_ARCH, 0, 3),
        LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_setns, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return load_both(&PROGRAM(first), filter, 0) == 0;
}

bool seccomp_apply(struct inside *inside)
{
    const struct jail_spec *spec = inside->spec;
    const struct sock_fprog filter = !spec->has_memory_cgroup ? PROGRAM(filter_without_cgroup)
                                     : spec->has_ip_sockets   ? PROGRAM(filter_with_ip)
                                                              : PROGRAM(filter_with_cgroup);
    inside->notifications = -1;
    if (spec->kind == JAIL_PYTHON_TEMPLATE)
        return load_for_template(&filter);
    /* gVisor has no notifications, and a container may have taken the only listener. */
    if (!inside->is_attached)
        inside->notifications = load_with_monitor(inside, &filter);
    return inside->notifications >= 0 ||
           syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) == 0;
}

/* It has the program's uid, and the kernel would kill it for a limit that the program set. */
bool seccomp_protect_relay(struct inside *inside)
{
    const struct sock_filter code[] = {
        LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_prlimit64, 0, 3),
        LOAD(args[0]),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)inside->spec->relay, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &PROGRAM(code)) == 0;
}

/* gVisor lets a program stop or kill process 1, and has no Landlock to keep signals from the relay.
 * This closes the plain ways. The others, such as a process group's, lose the run. */
bool seccomp_refuse_signals(struct inside *inside)
{
    const struct sock_filter code[] = {
        LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_kill, 4, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_tkill, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_tgkill, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigqueueinfo, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_tgsigqueueinfo, 0, 4),
        LOAD(args[0]),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 1, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)inside->spec->relay, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return !kernel_is_gvisor() ||
           syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &PROGRAM(code)) == 0;
}

bool seccomp_fix_task_limit(void)
{
    enum { HIGH_WORD = sizeof(uint32_t) }; /* both architectures are little-endian */
    const struct sock_filter code[] = {
        LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_setrlimit, 0, 2),
        LOAD(args[0]),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, RLIMIT_NPROC, 7, 8),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_prlimit64, 0, 7),
        LOAD(args[1]),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, RLIMIT_NPROC, 0, 5),
        LOAD(args[2]), /* the new limit; NULL only reads */
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 2),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2]) + HIGH_WORD),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &PROGRAM(code)) == 0;
}
