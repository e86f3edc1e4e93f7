/* The program's process, from its fork until it executes the command. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/os/gvisor.h"
#include "core/os/privilege.h"
#include "sandbox/jail/inside.h"

/* A runner's real-time priority would put the program beyond any CPU limit. */
static bool leave_real_time(void)
{
    const int policy = sched_getscheduler(0);
    return (policy != SCHED_FIFO && policy != SCHED_RR) ||
           sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0}) == 0;
}

/* A thread that moves itself takes no global lock, and so waits for no grace period. */
static bool join_cgroups(struct inside *inside)
{
    const struct jail_cgroups *cgroups = &inside->spec->cgroups;
    for (size_t i = 0; i < cgroups->task_file_count; i++)
        if (write(cgroups->task_files[i], "0", 1) != 1)
            return false;
    return unshare(CLONE_NEWCGROUP) == 0;
}

/* Only stdio outlives the execve. What is needed until then is moved out of its way first. */
bool seal_descriptors(struct inside *inside)
{
    enum { ONLY_ON_EXEC = 1 << 2 };
    int *stdio = inside->message.run.stdio;
    int *const needed[] = {&inside->control, &inside->gate, &stdio[0], &stdio[1], &stdio[2]};
    for (size_t i = 0; i < LEN(needed); i++) {
        const int fd =
            *needed[i] > STDERR_FILENO ? *needed[i] : fcntl(*needed[i], F_DUPFD_CLOEXEC, 3);
        if (fd < 0)
            return false;
        *needed[i] = fd;
    }
    for (int fd = 0; fd < 3; fd++)
        if (dup2(stdio[fd], fd) != fd)
            return false;
    return syscall(SYS_close_range, 3, INT_MAX, ONLY_ON_EXEC) == 0;
}

bool leave_group(void)
{
    return setpgid(0, 0) == 0;
}

static bool forbid_new_privileges(void)
{
    unsigned long capability = 0;
    while (prctl(PR_CAPBSET_DROP, capability, 0UL, 0UL, 0UL) == 0)
        capability++;
    return errno == EINVAL && capability > CAP_SYS_ADMIN &&
           prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) == 0;
}

static bool hand_over_to_monitor(struct inside *inside)
{
    const int fds[] = {inside->resolver, inside->notifications};
    pid_t own = getpid();
    return fds_send(inside->gate, (struct iovec){&own, sizeof own}, fds,
                    inside->notifications < 0 ? 1 : 2);
}

bool enter_workspace(struct inside *inside)
{
    const struct names overlays = inside->spec->overlays.paths;
    return chdir(overlays.count > 0 ? overlays.items[0] : JAIL_WORKSPACE) == 0;
}

/* Landlock says again what the mounts say, and covers what a read-only mount lets through: the
 * FIFOs and sockets in it. */
bool apply_landlock(struct inside *inside)
{
    static const char *const root[] = {"/"};
    static const char *const devices[] = {"/dev"};
    static const char *const queues[] = {QUEUES_PATH};
    static const char *const executable[] = {"/proc/self/exe"};
    const struct landlock_rule rules[] = {
        {NAMES(root), ALLOW_READING},
        {NAMES(devices), ALLOW_DEVICES},
        {NAMES(writable_places), ALLOW_ALL},
        {inside->spec->overlays.paths, ALLOW_ALL},
        {NAMES(queues), ALLOW_ALL, .is_optional = true},
        /* A fork's leads to the template's mount of it. */
        {{executable, inside->spec->kind == JAIL_FORKED}, ALLOW_EXECUTING_FILES},
    };
    return (inside->is_attached ? landlock_restrict_but_signals
                                : landlock_restrict)(inside->spec->landlock_abi, rules, LEN(rules));
}

static bool await_command(struct inside *inside)
{
    struct run_message *message = &inside->message;
    struct passed_fds *passed = &inside->run_fds;
    if (chdir("/") != 0) /* so that it holds nothing of the host's while it waits */
        return false;
    if (fds_receive(inside->gate, (struct iovec){message, sizeof *message}, 0, passed) < 0)
        return false;
    errno = EMFILE;
    if (passed->count != RUN_FD_PROGRAM_COUNT)
        return false;
    inside->user_order = message->user_order;
    memcpy(message->run.stdio, &passed->items[RUN_FD_STDIO], sizeof message->run.stdio);
    inside->mapped_run = run_message_map_command(message, passed->items[RUN_FD_CONTENT]);
    return inside->mapped_run != NULL;
}

/* init has the same uid, and counts as a task. A later step of a live jail may have more, and a
 * hard limit could not be raised for it. */
static bool limit_tasks(const struct jail_spec *spec)
{
    struct rlimit limit;
    if (!spec->is_live)
        return privilege_lower_limit(RLIMIT_NPROC, (rlim_t)spec->tasks + 1);
    if (getrlimit(RLIMIT_NPROC, &limit) != 0)
        return false;
    limit.rlim_cur = MIN((rlim_t)spec->tasks + 1, limit.rlim_max);
    return setrlimit(RLIMIT_NPROC, &limit) == 0 && seccomp_fix_task_limit();
}

bool set_limits(struct inside *inside)
{
    const struct jail_spec *spec = inside->spec;
    const bool has_no_priorities = inside->is_in_pod && kernel_is_gvisor();
    return privilege_lower_limit(RLIMIT_NOFILE, (rlim_t)spec->open_files) &&
           (has_no_priorities ||
            (privilege_lower_limit(RLIMIT_NICE, 0) && privilege_lower_limit(RLIMIT_RTPRIO, 0))) &&
           (!spec->tasks || limit_tasks(spec));
}

static bool verify(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {{0}};
    struct statfs root;
    if (syscall(SYS_capget, &header, held) != 0 || statfs("/", &root) != 0)
        return false;
    errno = EPERM;
    return !held[0].permitted && !held[1].permitted && getuid() == JAIL_ID &&
           geteuid() == JAIL_ID && root.f_type == TMPFS_MAGIC && (root.f_flags & ST_RDONLY) &&
           prctl(PR_GET_NO_NEW_PRIVS, 0UL, 0UL, 0UL, 0UL) == 1 &&
           prctl(PR_GET_SECCOMP, 0UL, 0UL, 0UL, 0UL) == 2;
}

/* A signal that the runner, or whoever started it, ignores would stay ignored. */
bool reset_signals(void)
{
    /* Not through libc, which will not touch the two that it keeps for itself. */
    const uint64_t by_default[4] = {0};
    for (int number = 1; number < NSIG; number++)
        (void)syscall(SYS_rt_sigaction, number, by_default, NULL, (size_t)NSIG / 8);
    sigset_t none;
    sigemptyset(&none);
    return sigprocmask(SIG_SETMASK, &none, NULL) == 0;
}

bool execute_command(struct inside *inside)
{
    const struct jail_run *run = &inside->message.run;
    inside->subject = run->argv.items[0];
    environ = (char **)run->env.items;
    execvp(run->argv.items[0], (char *const *)run->argv.items);
    return false;
}

/* A template's interpreter has no Landlock domain and no limits, which its forks would inherit. */
void program_main(struct inside *inside)
{
    static const struct step steps[] = {
        /* While init builds the root. */
        {"set resource limits", .call = spare_host, .only = JAIL_PYTHON_TEMPLATE},
        {JAIL_STEP_NETWORK, isolate_network},
        {"leave real-time scheduling", .call = leave_real_time},
        {JAIL_STEP_CGROUP, join_cgroups},
        {"leave init's process group", .call = leave_group},
        {"take the terminal", pty_take_foreground}, /* while SIGTTOU is blocked */
        {"reset the signals", .call = reset_signals},
        {"forbid new privileges", .call = forbid_new_privileges},
        {"load the seccomp filter", seccomp_apply}, /* it allows all that follows */
        {"start the monitor", hand_over_to_monitor},
        {"receive the command", await_command},
        /* In the new root, which init has sealed. */
        {"seal the descriptors", seal_descriptors},
        {"enter the workspace", enter_workspace},
        {"become the sandbox's user", become_user},
        {"drop capabilities", .call = privilege_drop},
        {"apply Landlock", apply_landlock, .only = JAIL_PLAIN},
        /* Last, since the others open descriptors. */
        {"set resource limits", set_limits, .only = JAIL_PLAIN},
        {"confirm the lockdown", .call = verify},
        {JAIL_STEP_EXECUTE, execute_command},
    };
    (void)steps_apply(inside, steps, LEN(steps));
    _exit(127);
}

/* Its supervisor is the sandbox's user already, and has given it mounts of its own. */
void attached_command_main(struct inside *inside)
{
    static const struct step steps[] = {
        {"leave real-time scheduling", .call = leave_real_time},
        {JAIL_STEP_CGROUP, join_cgroups},
        {"seal the descriptors", seal_descriptors},
        {"start a session", attach_take_session},
        {"reset the signals", .call = reset_signals},
        {"forbid new privileges", .call = forbid_new_privileges},
        {"load the seccomp filter", seccomp_apply},
        {"enter the workspace", enter_workspace},
        {"drop capabilities", .call = privilege_drop},
        {"apply Landlock", apply_landlock},
        {"set resource limits", set_limits},
        {"confirm the lockdown", .call = verify},
        {JAIL_STEP_EXECUTE, execute_command},
    };
    (void)steps_apply(inside, steps, LEN(steps));
    _exit(127);
}

/* As execve(2) would. Without it, a change of user leaves /proc/self to root. */
static bool become_dumpable(void)
{
    return prctl(PR_SET_DUMPABLE, 1UL, 0UL, 0UL, 0UL) == 0;
}

/* The same steps, in a root that is built already. Its signals stay the interpreter's. */
bool forked_program_enter(struct inside *inside)
{
    static const struct step steps[] = {
        {JAIL_STEP_NETWORK, isolate_network},
        {JAIL_STEP_CGROUP, join_cgroups},
        {"leave init's process group", .call = leave_group},
        {"forbid new privileges", .call = forbid_new_privileges},
        {"become the sandbox's user", become_user},
        {"drop capabilities", .call = privilege_drop},
        {"own /proc/self", .call = become_dumpable},
        {"apply Landlock", apply_landlock},
    };
    return steps_apply(inside, steps, LEN(steps));
}

bool forked_program_await(struct inside *inside)
{
    static const struct step steps[] = {
        {"load the seccomp filter", seccomp_apply}, {"start the monitor", hand_over_to_monitor},
        {"receive the command", await_command},     {"seal the descriptors", seal_descriptors},
        {"enter the workspace", enter_workspace},
    };
    return steps_apply(inside, steps, LEN(steps));
}

bool forked_program_finish(struct inside *inside)
{
    static const struct step steps[] = {
        {"set resource limits", set_limits},
        {"confirm the lockdown", .call = verify},
    };
    return steps_apply(inside, steps, LEN(steps));
}

/* It waits for its run anyway, so it takes a fork's order, which leaves the least for afterwards.
 */
void warm_program_main(struct inside *inside)
{
    static const struct step first[] = {
        {"leave real-time scheduling", .call = leave_real_time},
        {"reset the signals", .call = reset_signals},
    };
    static const struct step last[] = {{JAIL_STEP_EXECUTE, execute_command}};
    if (steps_apply(inside, first, LEN(first)) && forked_program_enter(inside) &&
        forked_program_await(inside) && forked_program_finish(inside))
        (void)steps_apply(inside, last, LEN(last));
    _exit(127);
}
