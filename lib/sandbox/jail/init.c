/* Process 1 of a sandbox. It keeps its capabilities, which puts it out of the program's reach, and
 * it parses nothing that the program wrote. */
#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "sandbox/jail/inside.h"

static int overlay_socket(const struct jail_spec *spec)
{
    return spec->overlays.paths.count > 0 ? spec->overlays.socket : -1;
}

/* The copies of the runner's descriptors include its locks and other sandboxes' pipes. */
static bool leave_runner(struct inside *inside)
{
    enum { SINGLE = 6 };
    const struct jail_spec *spec = inside->spec;
    const struct jail_cgroups *cgroups = &spec->cgroups;
    int keep[SINGLE + JAIL_CGROUPS_MAX] = {inside->control,   cgroups->freezer,
                                           cgroups->v2_dir,   spec->launcher,
                                           spec->interpreter, overlay_socket(spec)};
    memcpy(keep + SINGLE, cgroups->task_files, sizeof cgroups->task_files);
    umask(022);
    return close_all_but(keep, SINGLE + cgroups->task_file_count) && setsid() >= 0;
}

/* These come out of the share of the runner's user. The files are this user namespace's. */
static bool bound_watches(void)
{
    return (file_write_text(AT_FDCWD, "/proc/sys/user/max_inotify_instances", "16") &&
            file_write_text(AT_FDCWD, "/proc/sys/user/max_inotify_watches", "4096")) ||
           errno == ENOENT;
}

/* Born in its cgroup: moving a process there waits for a grace period of several milliseconds. */
static pid_t fork_into(int cgroup_dir)
{
    if (cgroup_dir < 0)
        return (pid_t)syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL);
    struct clone_args args = {
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = (unsigned)cgroup_dir};
    return (pid_t)syscall(SYS_clone3, &args, sizeof args);
}

static bool fork_with_gate(struct inside *inside, void (*program)(struct inside *inside))
{
    int gate[2];
    if (!packet_pair_open(&gate[0], &gate[1]))
        return false;
    inside->program = fork_into(inside->spec->cgroups.v2_dir);
    inside->gate = gate[inside->program == 0 ? 0 : 1];
    if (inside->program == 0)
        program(inside);
    fd_close(&gate[0]);
    return inside->program > 0;
}

static bool fork_warm_program(struct inside *inside)
{
    return fork_with_gate(inside, warm_program_main);
}

static bool fork_program(struct inside *inside)
{
    if (!fork_with_gate(inside, program_main))
        return false;
    const struct jail_spec *spec = inside->spec;
    const int keep[] = {inside->control, inside->gate,   spec->cgroups.freezer,
                        inside->devpts,  spec->launcher, overlay_socket(spec)};
    return close_all_but(keep, LEN(keep));
}

bool await_user_map(struct inside *inside)
{
    errno = ESRCH;
    return inside->user_order || recv(inside->control, &inside->user_order, 1, 0) == 1;
}

/* After the change of user, which resets both. If the runner died before, the socket tells. */
static bool protect_self(void)
{
    return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0;
}

static bool name_host(void)
{
    return sethostname(JAIL_HOSTNAME, strlen(JAIL_HOSTNAME)) == 0 && setdomainname("", 0) == 0;
}

static bool release_program(struct inside *inside)
{
    struct run_message *message = &inside->message;
    int *fds = inside->run_fds.items;
    message->user_order = inside->user_order;
    if (!report_with_root(inside, JAIL_STARTED))
        return false;
    /* A program that is already dead has a report or a status, which says more than EPIPE does. */
    const struct iovec body = {message, sizeof *message};
    if (!fds_send(inside->gate, body, fds, RUN_FD_PROGRAM_COUNT) && errno != EPIPE &&
        errno != ECONNRESET)
        return false;
    /* Or else the program would free the files' copy as it starts, on its own time. */
    (void)munmap(inside->mapped_run, message->total_bytes);
    (void)!ftruncate(fds[RUN_FD_CONTENT], (off_t)message->command_bytes);
    for (size_t i = 0; i < RUN_FD_PROGRAM_COUNT; i++)
        fd_close(&fds[i]);
    return true;
}

static _Noreturn void init_main(const struct jail_spec *spec, int control)
{
    enum { WITH_RUN = FOR_RUNS | JAIL_PYTHON_TEMPLATE };
    /* A template's own limits would be shared by all of its jails, so it has none. */
    static const struct step steps[] = {
        {"leave the runner's session", leave_runner},
        {"set resource limits", .call = spare_host, .only = FOR_RUNS},
        {"open a terminal", pty_open},
        /* These two with the runner's right to the cgroup and to the paths. */
        {JAIL_STEP_CGROUP, fork_program, .only = JAIL_PLAIN | JAIL_PYTHON_TEMPLATE},
        {JAIL_STEP_EXPOSE, root_open_sources},
        {JAIL_STEP_MAP, await_user_map},
        {JAIL_STEP_OVERLAY, overlays_open_sources},
        {"become the sandbox's user", become_user},
        {"tie the sandbox to its runner", .call = protect_self},
        {"name the host", .call = name_host},
        {"mount the workspace", root_make_disk},
        {JAIL_STEP_EXPOSE, root_attach_view},
        {JAIL_STEP_PROC, keep_whole_proc, .only = FOR_TEMPLATES},
        {JAIL_STEP_PROC, root_mount_proc}, /* only while the host's is in sight */
        {"bound inotify", .call = bound_watches, .only = FOR_RUNS},
        {"mount /dev/pts", pty_attach_mount},
        {"mount " QUEUES_PATH, .call = root_mount_queues, .only = FOR_RUNS},
        {JAIL_STEP_ENTER, .call = root_enter},
        {JAIL_STEP_FORK, fork_warm_program, .only = JAIL_WARM},
        {JAIL_STEP_FORK, request_fork, .only = JAIL_FORKED},
        {JAIL_STEP_ALONE, check_fork_is_alone, .only = JAIL_FORKED},
        /* So far it has seen nothing of a run. */
        {"receive the program", await_run, .only = WITH_RUN},
        {"write", root_write_files}, /* while the workspace has no link to follow */
        {JAIL_STEP_EXPOSE, root_finish_view},
        {JAIL_STEP_OVERLAY, overlays_mount},
        {"bound the workspace", root_seal},
        {"make read-only", root_protect_inputs},
        {"listen for the proxy", hand_out_listeners, .only = FOR_RUNS},
        {"release the program", release_program, .only = WITH_RUN},
        {"supervise the program", supervise_program, .only = FOR_RUNS},
        {"keep the sandbox", init_keep, .only = FOR_RUNS},
        {"start sbx-launcher", become_launcher, .only = FOR_TEMPLATES},
    };
    struct inside inside = {.spec = spec, .control = control, .devpts = -1};
    (void)steps_apply(&inside, steps, LEN(steps));
    if (inside.is_frozen) {
        (void)kill(-1, SIGKILL);
        (void)freezer_set(&spec->cgroups, false);
    }
    _exit(0);
}

pid_t init_clone(const struct jail_spec *spec, int control, int *pidfd)
{
    /* The program makes the network and cgroup namespaces itself. */
    const unsigned long flags = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC |
                                CLONE_NEWUTS | CLONE_PIDFD | SIGCHLD;
    sigset_t all;
    sigset_t before;
    sigfillset(&all); /* for good in init, which must never run the runner's handlers */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = (pid_t)syscall(SYS_clone, flags, NULL, pidfd, NULL, NULL);
    if (pid == 0)
        init_main(spec, control);
    int cause = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = cause;
    return pid;
}
