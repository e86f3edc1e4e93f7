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
#include "core/os/privilege.h"
#include "sandbox/jail/inside.h"

static bool close_all_but(const int keep[], size_t count)
{
    for (unsigned from = 0;;) {
        unsigned next = ~0U;
        for (size_t i = 0; i < count; i++)
            if (keep[i] >= 0 && (unsigned)keep[i] >= from)
                next = MIN(next, (unsigned)keep[i]);
        if (next > from && syscall(SYS_close_range, from, next - 1, 0) != 0)
            return false;
        if (next == ~0U)
            return true;
        from = next + 1;
    }
}

/* The copies of the runner's descriptors include its locks and other sandboxes' pipes. */
static bool leave_runner(struct inside *inside)
{
    const struct jail_cgroups *cgroups = &inside->spec->cgroups;
    int keep[3 + JAIL_V1_CGROUPS_MAX] = {inside->control, cgroups->freezer, cgroups->v2_dir};
    memcpy(keep + 3, cgroups->v1_tasks, sizeof cgroups->v1_tasks);
    umask(022);
    return close_all_but(keep, 3 + cgroups->v1_count) && setsid() >= 0;
}

/* At 1, unlike 0, RLIMIT_CORE keeps the kernel from starting the host's handler of core dumps.
 * The other two are counted with those of the runner's user, who must keep some. */
static bool spare_host(void)
{
    return privilege_lower_limit(RLIMIT_CORE, 1) &&
           privilege_lower_limit(RLIMIT_SIGPENDING, 1024) &&
           privilege_lower_limit(RLIMIT_MSGQUEUE, 128 * KIB);
}

/* These too come out of the share of the runner's user. The files are this user namespace's. */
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

static bool fork_program(struct inside *inside)
{
    int gate[2];
    if (!packet_pair_open(&gate[0], &gate[1]))
        return false;
    inside->program = fork_into(inside->spec->cgroups.v2_dir);
    inside->gate = gate[inside->program == 0 ? 0 : 1];
    if (inside->program == 0)
        program_main(inside);
    const int keep[] = {inside->control, inside->gate, inside->spec->cgroups.freezer};
    return inside->program > 0 && close_all_but(keep, LEN(keep));
}

static bool await_user_map(struct inside *inside)
{
    errno = ESRCH;
    return recv(inside->control, &inside->user_order, 1, 0) == 1;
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
    (void)munmap(inside->mapped_files, message->total_bytes);
    (void)!ftruncate(fds[RUN_FD_CONTENT], (off_t)message->command_bytes);
    for (size_t i = 0; i < RUN_FD_PROGRAM_COUNT; i++)
        fd_close(&fds[i]);
    return true;
}

void init_main(const struct jail_spec *spec, int control)
{
    static const struct step steps[] = {
        {"leave the runner's session", leave_runner},
        {"set resource limits", .call = spare_host},
        {JAIL_STEP_CGROUP, fork_program},      /* with the runner's right to the cgroup */
        {JAIL_STEP_EXPOSE, root_open_sources}, /* with the runner's right to the paths */
        {JAIL_STEP_MAP, await_user_map},
        {"become the sandbox's user", become_user},
        {"tie the sandbox to its runner", .call = protect_self},
        {"name the host", .call = name_host},
        {"mount the workspace", root_make_disk},
        {JAIL_STEP_EXPOSE, root_attach_view},
        {JAIL_STEP_PROC, root_mount_proc}, /* only while the host's is in sight */
        {"bound inotify", .call = bound_watches},
        {"mount /dev/pts", .call = root_mount_terminals},
        {JAIL_STEP_ENTER, .call = root_enter},
        /* So far it has seen nothing of a run. */
        {"receive the program", await_run},
        {"write", root_write_files}, /* while the workspace has no link to follow */
        {JAIL_STEP_EXPOSE, root_finish_view},
        {"bound the workspace", root_seal},
        {"make read-only", root_protect_inputs},
        {"listen for the proxy", hand_out_listeners},
        {"release the program", release_program},
        {"supervise the program", supervise_program},
    };
    struct inside inside = {.spec = spec, .control = control};
    steps_apply(&inside, steps, LEN(steps));
    if (inside.is_frozen) {
        (void)kill(-1, SIGKILL);
        (void)freezer_set(&spec->cgroups, false);
    }
    _exit(0);
}
