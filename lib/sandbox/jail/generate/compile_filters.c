/* Runs at build time: turns share/syscalls.txt into BPF, as C.
 * With an architecture as its argument it makes sbx-agent's filters, which also refuse IP sockets,
 * all but filter_with_ip.
 *
 * The kernel checks and compiles a filter at every start, in time that grows with its length. So
 * the allowlist is a search tree over ranges of numbers, far shorter than libseccomp's tree
 * over single ones. libseccomp knows the numbers, and writes the rules that look at arguments. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/base/macros.h"

enum { CALLS_MAX = 1024, FILTER_LEN_MAX = 400 };

/* In the order of the instructions that follow the tree. */
enum verdict { UNKNOWN, ALLOW, REFUSE, PRETEND, INSPECT };

struct table {
    enum verdict of[CALLS_MAX];
};

struct syscall_range {
    uint32_t first_call;
    enum verdict verdict;
};

struct program {
    struct sock_filter code[BPF_MAXINSNS];
    size_t len;
};

static uint32_t architecture;
static bool is_inspected[CALLS_MAX];

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    (void)fprintf(stderr, "compile-filters: cannot handle %s\n", what);
    exit(EXIT_FAILURE);
}

/* The kernel reads an int from these arguments, and ignores the upper half. */
static struct scmp_arg_cmp int_is(unsigned argument, uint32_t value)
{
    return SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value);
}

static void mark_inspected(int call)
{
    char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, call);
    call = seccomp_syscall_resolve_name_arch(architecture, name);
    free(name);
    require(call >= 0 && call < CALLS_MAX, "a call that this architecture multiplexes");
    is_inspected[call] = true;
}

static void deny_if(scmp_filter_ctx filter, int call, unsigned error, struct scmp_arg_cmp when)
{
    require(seccomp_rule_add(filter, SCMP_ACT_ERRNO(error), call, 1, when) == 0, "a rule");
    mark_inspected(call);
}

/* sbx-agent gives out sockets that are bound to lo. Where the kernel has SMC, that upper layer
 * protocol would take one over, and drop the binding. */
static void deny_upper_layers(scmp_filter_ctx filter)
{
    require(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(setsockopt), 2,
                             int_is(1, IPPROTO_TCP), int_is(2, TCP_ULP)) == 0,
            "a rule");
    mark_inspected(SCMP_SYS(setsockopt));
}

/* Rare families and protocols make the kernel load rarely tested code. */
static void deny_rare_sockets(scmp_filter_ctx filter, int call)
{
    enum { LAST_COMMON_PROTOCOL = 17 }; /* UDP */
    for (unsigned family = AF_INET + 1; family < AF_NETLINK; family++)
        if (family != AF_INET6)
            deny_if(filter, call, EAFNOSUPPORT, SCMP_A0(SCMP_CMP_EQ, family));
    deny_if(filter, call, EAFNOSUPPORT, SCMP_A0(SCMP_CMP_GT, AF_NETLINK));
    deny_if(filter, call, EPROTONOSUPPORT, SCMP_A2(SCMP_CMP_GT, LAST_COMMON_PROTOCOL));
    /* libc needs NETLINK_ROUTE, which is 0, to list the interfaces. */
    require(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EAFNOSUPPORT), call, 2,
                             SCMP_A0(SCMP_CMP_EQ, AF_NETLINK), SCMP_A2(SCMP_CMP_NE, 0)) == 0,
            "a rule");
    /* With protocol 0 the type chooses: SOCK_SEQPACKET is SCTP, SOCK_DCCP is DCCP, and SOCK_PACKET
     * changes the family to AF_PACKET. Every type above SOCK_RAW has one of these bits. */
    for (unsigned bit = SOCK_RAW + 1; bit < SOCK_PACKET; bit *= 2)
        require(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ESOCKTNOSUPPORT), call, 2,
                                 SCMP_A0(SCMP_CMP_NE, AF_UNIX),
                                 SCMP_A1(SCMP_CMP_MASKED_EQ, bit, bit)) == 0,
                "a rule");
}

/* sbx-agent, unlike a local init, has no capability to keep its own user from starving it. The
 * program can join its process group, so no group's priority may be set. */
static void deny_slowing_agent(scmp_filter_ctx filter)
{
    const int calls[] = {SCMP_SYS(sched_setscheduler), SCMP_SYS(sched_setattr),
                         SCMP_SYS(sched_setparam), SCMP_SYS(sched_setaffinity)};
    for (size_t i = 0; i < LEN(calls); i++)
        deny_if(filter, calls[i], EPERM, int_is(0, 1));
    deny_if(filter, SCMP_SYS(setpriority), EPERM, int_is(1, 1));
    deny_if(filter, SCMP_SYS(setpriority), EPERM, int_is(0, PRIO_PGRP));
    deny_if(filter, SCMP_SYS(setpriority), EPERM, int_is(0, PRIO_USER));
}

static void add_code(struct program *program, struct sock_filter op)
{
    program->code[program->len++] = op;
}

/* LeakSanitizer stops its own threads to read their registers, and needs no more. Nothing can be
 * written, and PTRACE_TRACEME, which would make process 1 a tracer, is left out. libseccomp cannot
 * say "none of these". The call's number is loaded. */
static void limit_ptrace(struct program *program)
{
    enum { X86_GETREGS = 12 };
    const uint32_t requests[] = {PTRACE_ATTACH, PTRACE_CONT, X86_GETREGS, PTRACE_GETREGSET,
                                 PTRACE_DETACH};
    const int call = seccomp_syscall_resolve_name_arch(architecture, "ptrace");
    is_inspected[call] = true;
    add_code(program, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)call, 0,
                                                   LEN(requests) + 3));
    add_code(program, (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                                                   offsetof(struct seccomp_data, args[0])));
    for (size_t i = 0; i < LEN(requests); i++)
        add_code(program, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, requests[i],
                                                       (uint8_t)(LEN(requests) - i), 0));
    add_code(program, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM));
    add_code(program, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
}

static void compile_inspection(struct program *program, bool is_for_pod, bool has_ip_sockets)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    require(filter && seccomp_arch_remove(filter, SCMP_ARCH_NATIVE) == 0 &&
                seccomp_arch_add(filter, architecture) == 0,
            "this architecture");
    /* A new user namespace would bring capabilities back. */
    const struct scmp_arg_cmp new_user = SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER);
    deny_if(filter, SCMP_SYS(clone), EPERM, new_user);
    deny_if(filter, SCMP_SYS(unshare), EPERM, new_user);
    /* Process 1 is ours, and has the program's uid. */
    deny_if(filter, SCMP_SYS(prlimit64), EPERM, int_is(0, 1));
    /* Lowering RLIMIT_CORE would let crashes start the host's handler. Callers want no core file,
     * which is so already, and some give up if this fails. */
    deny_if(filter, SCMP_SYS(setrlimit), 0, int_is(0, RLIMIT_CORE));
    require(seccomp_rule_add(filter, SCMP_ACT_ERRNO(0), SCMP_SYS(prlimit64), 2,
                             int_is(1, RLIMIT_CORE), SCMP_A2(SCMP_CMP_NE, 0)) == 0,
            "a rule");
    /* Typing into a terminal, and loading line disciplines. */
    deny_if(filter, SCMP_SYS(ioctl), EPERM, int_is(1, TIOCSTI));
    deny_if(filter, SCMP_SYS(ioctl), EPERM, int_is(1, TIOCLINUX));
    deny_if(filter, SCMP_SYS(ioctl), EPERM, int_is(1, TIOCSETD));
    deny_rare_sockets(filter, SCMP_SYS(socket));
    if (is_for_pod)
        deny_slowing_agent(filter);
    if (!has_ip_sockets) {
        deny_if(filter, SCMP_SYS(socket), EACCES, SCMP_A0(SCMP_CMP_EQ, AF_INET));
        deny_if(filter, SCMP_SYS(socket), EACCES, SCMP_A0(SCMP_CMP_EQ, AF_INET6));
        deny_upper_layers(filter);
    }
    deny_if(filter, SCMP_SYS(socketpair), EOPNOTSUPP, SCMP_A0(SCMP_CMP_NE, AF_UNIX));

    FILE *scratch = tmpfile();
    require(scratch && seccomp_export_bpf(filter, fileno(scratch)) == 0, "the export");
    program->len = 0;
    limit_ptrace(program);
    const size_t room = sizeof program->code - program->len * sizeof *program->code;
    ssize_t count = pread(fileno(scratch), program->code + program->len, room, 0);
    require(count > 0 && (size_t)count < room, "a filter this long");
    program->len += (size_t)count / sizeof *program->code;
    (void)fclose(scratch);
    seccomp_release(filter);
}

static void read_line(char *line, struct table *with_cgroup, struct table *without_cgroup)
{
    static const struct {
        const char *name;
        enum verdict with_cgroup;
        enum verdict without_cgroup;
    } answers[] = {
        {"allow", ALLOW, ALLOW},
        {"charged", ALLOW, UNKNOWN},
        {"refuse", REFUSE, REFUSE},
        {"pretend", PRETEND, PRETEND},
    };
    const char *word = strtok(line, " \n");
    if (!word || *word == '#')
        return;
    size_t at = 0;
    while (strcmp(answers[at].name, word) != 0)
        require(++at < LEN(answers), word);

    while ((word = strtok(NULL, " \n"))) {
        int call = seccomp_syscall_resolve_name_arch(architecture, word);
        require(call != __NR_SCMP_ERROR && call < CALLS_MAX - 1, word);
        if (call < 0) /* not on this architecture */
            continue;
        require(with_cgroup->of[call] == UNKNOWN, word);
        with_cgroup->of[call] = answers[at].with_cgroup;
        without_cgroup->of[call] = answers[at].without_cgroup;
    }
}

/* The last range is UNKNOWN, and runs on over every higher number, those of x32 included. */
static size_t find_ranges(const struct table *table, struct syscall_range ranges[CALLS_MAX])
{
    size_t count = 0;
    for (uint32_t call = 0; call < CALLS_MAX; call++) {
        enum verdict verdict =
            table->of[call] == ALLOW && is_inspected[call] ? INSPECT : table->of[call];
        if (count == 0 || ranges[count - 1].verdict != verdict)
            ranges[count++] = (struct syscall_range){call, verdict};
    }
    return count;
}

static uint8_t distance(size_t from, size_t to)
{
    require(to - from - 1 <= UINT8_MAX, "a jump this long");
    return (uint8_t)(to - from - 1);
}

/* Returns where the search among these ranges starts. */
static size_t add_search(struct program *program, const struct syscall_range ranges[], size_t count,
                         size_t verdicts_at)
{
    if (count == 1)
        return verdicts_at + ranges[0].verdict;
    size_t here = program->len++;
    size_t half = count / 2;
    size_t lower = add_search(program, ranges, half, verdicts_at);
    size_t upper = add_search(program, ranges + half, count - half, verdicts_at);
    program->code[here] =
        (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, ranges[half].first_call,
                                     distance(here, upper), distance(here, lower));
    return here;
}

static void compile_allowlist(const struct table *table, struct program *program)
{
    enum { PROLOGUE_LEN = 3 };
    static const uint32_t actions[INSPECT] = {
        [UNKNOWN] = SECCOMP_RET_ERRNO | ENOSYS,
        [ALLOW] = SECCOMP_RET_ALLOW,
        [REFUSE] = SECCOMP_RET_ERRNO | EPERM,
        [PRETEND] = SECCOMP_RET_ERRNO | 0,
    };
    struct syscall_range ranges[CALLS_MAX];
    const size_t count = find_ranges(table, ranges);
    const size_t verdicts_at = PROLOGUE_LEN + count - 1;
    *program = (struct program){
        {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, architecture, 0,
                     distance(1, verdicts_at + UNKNOWN)),
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        },
        PROLOGUE_LEN,
    };
    add_search(program, ranges, count, verdicts_at);
    for (size_t i = 0; i < LEN(actions); i++)
        add_code(program, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, actions[i]));
}

static void print_code(const struct program *program)
{
    for (const struct sock_filter *op = program->code; op < program->code + program->len; op++)
        printf("    {%#x, %u, %u, %#x},\n", op->code, op->jt, op->jf, op->k);
}

static void print_filter(const char *name, const struct table *table,
                         const struct program *inspection)
{
    static struct program allowlist;
    compile_allowlist(table, &allowlist);
    require(allowlist.len + inspection->len <= FILTER_LEN_MAX, "a filter this long");
    printf("static const struct sock_filter %s[] = {\n", name);
    print_code(&allowlist);
    print_code(inspection);
    printf("};\n");
}

int main(int argc, char *argv[])
{
    static struct table with_cgroup;
    static struct table without_cgroup;
    static struct program inspection;
    const bool is_for_pod = argc > 1;
    architecture = is_for_pod ? seccomp_arch_resolve_name(argv[1]) : seccomp_arch_native();
    for (char line[256]; fgets(line, sizeof line, stdin);)
        read_line(line, &with_cgroup, &without_cgroup);
    printf("#define FILTER_ARCH %#xU\n#define FILTER_LEN_MAX %d\n", architecture, FILTER_LEN_MAX);
    compile_inspection(&inspection, is_for_pod, !is_for_pod);
    print_filter("filter_with_cgroup", &with_cgroup, &inspection);
    print_filter("filter_without_cgroup", &without_cgroup, &inspection);
    compile_inspection(&inspection, is_for_pod, true);
    print_filter("filter_with_ip", &with_cgroup, &inspection);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
