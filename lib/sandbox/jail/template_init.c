/* What init does only in a template, or in a jail that is forked from one. */
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/base/build_id.h"
#include "core/os/fd.h"
#include "sandbox/jail/listing.h"
#include "sandbox/jail/template_requests.h"

/* A jail can mount /proc only where one is in sight with nothing masked, and the launcher writes
 * there too. The interpreter never sees this one. */
bool keep_whole_proc(struct inside *inside)
{
    if (!make_dir(AT_FDCWD, "proc") ||
        mount("proc", "proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) != 0)
        return false;
    inside->whole_proc = mount_clone(AT_FDCWD, "proc");
    return inside->whole_proc >= 0 && umount2("proc", MNT_DETACH) == 0;
}

/* It maps users with these. Having any also puts it out of the interpreter's reach. */
static bool keep_capabilities(void)
{
    static const unsigned long kept[] = {CAP_SETUID, CAP_SETGID};
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {{0}};
    if (syscall(SYS_capget, &header, held) != 0)
        return false;
    for (size_t i = 0; i < LEN(kept); i++) {
        held[0].inheritable |= 1U << kept[i];
        if (syscall(SYS_capset, &header, held) != 0 ||
            prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, kept[i], 0UL, 0UL) != 0)
            return false;
    }
    return true;
}

bool become_launcher(struct inside *inside)
{
    if (inside->spec->kind == JAIL_PYTHON_TEMPLATE)
        join_program(inside);
    if (unshare(CLONE_NEWNS) != 0 || umount2("/proc", MNT_DETACH) != 0 ||
        !mount_attach(inside->whole_proc, AT_FDCWD, "/proc") || !keep_capabilities())
        return false;

    const int launcher = fcntl(inside->spec->launcher, F_DUPFD_CLOEXEC, LAUNCHER_CONTROL_FD + 1);
    if (launcher < 0 || dup2(inside->control, LAUNCHER_CONTROL_FD) < 0 ||
        fcntl(LAUNCHER_CONTROL_FD, F_SETFD, 0) != 0)
        return false;
    inside->control = LAUNCHER_CONTROL_FD;
    const char *const argv[] = {"sbx-launcher", build_id, NULL};
    if (close_all_but((const int[]){inside->control, launcher}, 2))
        (void)fexecve(launcher, (char *const *)argv, (char *const[]){NULL});
    return false;
}

/* Only once it is in its new root, or the fork could be left in the template's. */
bool request_fork(struct inside *inside)
{
    static const char *const namespaces[] = {
        [FORK_FD_USER] = "self/ns/user", [FORK_FD_PID] = "self/ns/pid",
        [FORK_FD_MOUNT] = "self/ns/mnt", [FORK_FD_IPC] = "self/ns/ipc",
        [FORK_FD_UTS] = "self/ns/uts",
    };
    const struct jail_spec *spec = inside->spec;
    int fds[PASSED_FDS_MAX] = {[FORK_FD_CONTROL] = inside->control};
    for (size_t i = 0; i < LEN(namespaces); i++)
        if ((fds[i] = openat(inside->proc_fd, namespaces[i], O_RDONLY | O_CLOEXEC)) < 0)
            return false;
    if (!packet_pair_open(&inside->gate, &fds[FORK_FD_GATE]))
        return false;
    size_t count = FORK_FD_TASK_FILES;
    for (size_t i = 0; i < spec->cgroups.task_file_count; i++)
        fds[count++] = spec->cgroups.task_files[i];

    struct fork_request request = {*spec, inside->user_order};
    if (!fds_send(spec->interpreter, (struct iovec){&request, sizeof request}, fds, count))
        return false;
    close(spec->interpreter);
    for (size_t i = 0; i < count; i++)
        if (i != FORK_FD_CONTROL)
            close(fds[i]);
    join_program(inside);
    errno = ESRCH;
    return inside->program > 0;
}

/* Whether the directory lists no task but the program, init and the one that forked the program. */
static bool lists_no_other(const struct inside *inside, const char *path)
{
    struct listing tasks = listing_open(inside->proc_fd, path);
    bool is_alone = tasks.fd >= 0;
    for (pid_t task; (task = listing_next_pid(&tasks));)
        is_alone &= task <= inside->program;
    fd_close(&tasks.fd);
    return is_alone;
}

/* A lockdown holds only for the thread that applies it, and a module's at-fork handler runs before
 * that. The program has applied all of its own by now. */
bool check_fork_is_alone(struct inside *inside)
{
    char threads[32];
    (void)snprintf(threads, sizeof threads, "%d/task", inside->program);
    const bool is_alone = lists_no_other(inside, threads) && lists_no_other(inside, ".");
    errno = EBUSY;
    return is_alone && inside->program == FORK_PID;
}
