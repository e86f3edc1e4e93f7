/* Runs at build time: turns share/syscalls.txt into BPF, as C. Asking libseccomp at run time
 * would cost more than the rest of the sandbox. */
#include <errno.h>
#include <linux/filter.h>
#include <sched.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/macros.h"

struct program {
    struct sock_filter code[BPF_MAXINSNS];
    size_t len;
};

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    (void)fprintf(stderr, "compile-filters: cannot handle %s\n", what);
    exit(EXIT_FAILURE);
}

static scmp_filter_ctx new_filter(uint32_t default_action, uint32_t other_arch_action)
{
    scmp_filter_ctx filter = seccomp_init(default_action);
    require(filter && seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, other_arch_action) == 0,
            "a new filter");
    return filter;
}

static void append(struct program *program, scmp_filter_ctx filter)
{
    FILE *scratch = tmpfile();
    require(scratch && seccomp_export_bpf(filter, fileno(scratch)) == 0, "the export");
    size_t room = sizeof program->code - program->len * sizeof *program->code;
    ssize_t count = pread(fileno(scratch), program->code + program->len, room, 0);
    require(count > 0 && (size_t)count < room, "a filter this long");
    program->len += (size_t)count / sizeof *program->code;
    (void)fclose(scratch);
}

/* The kernel reads an int from these arguments, and ignores the upper half. */
static struct scmp_arg_cmp int_is(unsigned argument, uint32_t value)
{
    return SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value);
}

static void deny_if(scmp_filter_ctx filter, int call, unsigned error, struct scmp_arg_cmp when)
{
    require(seccomp_rule_add(filter, SCMP_ACT_ERRNO(error), call, 1, when) == 0, "a rule");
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
    deny_if(filter, call, EPROTONOSUPPORT, SCMP_A1(SCMP_CMP_MASKED_EQ, 0xf, SOCK_DCCP));
}

/* An allowlist cannot say "all but", so the exceptions are a program of their own. Where it would
 * allow, it goes on to the allowlist instead. */
static void append_exceptions(struct program *program)
{
    scmp_filter_ctx filter = new_filter(SCMP_ACT_ALLOW, SCMP_ACT_ERRNO(ENOSYS));
    /* A new user namespace would bring capabilities back. */
    const struct scmp_arg_cmp new_user = SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER);
    deny_if(filter, SCMP_SYS(clone), EPERM, new_user);
    deny_if(filter, SCMP_SYS(unshare), EPERM, new_user);
    /* Process 1 is ours, and has the program's uid. */
    deny_if(filter, SCMP_SYS(prlimit64), EPERM, int_is(0, 1));
    /* Typing into a terminal, and loading line disciplines. */
    deny_if(filter, SCMP_SYS(ioctl), EPERM, int_is(1, TIOCSTI));
    deny_if(filter, SCMP_SYS(ioctl), EPERM, int_is(1, TIOCLINUX));
    deny_if(filter, SCMP_SYS(ioctl), EPERM, int_is(1, TIOCSETD));
    deny_rare_sockets(filter, SCMP_SYS(socket));
    deny_if(filter, SCMP_SYS(socketpair), EOPNOTSUPP, SCMP_A0(SCMP_CMP_NE, AF_UNIX));
    append(program, filter);
    seccomp_release(filter);

    for (size_t i = 0; i < program->len; i++)
        if (program->code[i].code == (BPF_RET | BPF_K) && program->code[i].k == SCMP_ACT_ALLOW)
            program->code[i] =
                (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, (uint32_t)(program->len - i - 1));
}

static void add_line(char *line, scmp_filter_ctx charged, scmp_filter_ctx uncharged)
{
    static const struct {
        const char *name;
        uint32_t action;
        bool needs_cgroup;
    } answers[] = {
        {"allow", SCMP_ACT_ALLOW},
        {"charged", SCMP_ACT_ALLOW, true},
        {"refuse", SCMP_ACT_ERRNO(EPERM)},
        {"pretend", SCMP_ACT_ERRNO(0)},
    };
    const char *word = strtok(line, " \n");
    if (!word || *word == '#')
        return;
    size_t at = 0;
    while (strcmp(answers[at].name, word) != 0)
        require(++at < LEN(answers), word);

    while ((word = strtok(NULL, " \n"))) {
        int call = seccomp_syscall_resolve_name(word);
        require(call != __NR_SCMP_ERROR, word);
        if (call < 0)
            continue;
        require(seccomp_rule_add(charged, answers[at].action, call, 0) == 0, word);
        if (!answers[at].needs_cgroup)
            require(seccomp_rule_add(uncharged, answers[at].action, call, 0) == 0, word);
    }
}

static void print_filter(const char *name, scmp_filter_ctx allowlist)
{
    enum { AS_A_TREE = 2 };
    static struct program program;
    program.len = 0;
    append_exceptions(&program);
    require(seccomp_attr_set(allowlist, SCMP_FLTATR_CTL_OPTIMIZE, AS_A_TREE) == 0, "a tree");
    append(&program, allowlist);
    seccomp_release(allowlist);

    printf("static const struct sock_filter %s[] = {\n", name);
    for (const struct sock_filter *op = program.code; op < program.code + program.len; op++)
        printf("    {%#x, %u, %u, %#x},\n", op->code, op->jt, op->jf, op->k);
    printf("};\n");
}

int main(void)
{
    scmp_filter_ctx charged = new_filter(SCMP_ACT_ERRNO(ENOSYS), SCMP_ACT_ERRNO(ENOSYS));
    scmp_filter_ctx uncharged = new_filter(SCMP_ACT_ERRNO(ENOSYS), SCMP_ACT_ERRNO(ENOSYS));
    for (char line[256]; fgets(line, sizeof line, stdin);)
        add_line(line, charged, uncharged);
    print_filter("filter_with_cgroup", charged);
    print_filter("filter_without_cgroup", uncharged);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
