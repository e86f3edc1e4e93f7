/* The runner's side. */
#include "sandbox/jail/jail.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/fd.h"
#include "core/os/packet.h"
#include "core/os/privilege.h"
#include "sandbox/jail/inside.h"

enum { FIRST_UNUSED_ID = 0x70000000 };

static bool write_map(int process, const char *file, unsigned host_id)
{
    char line[32];
    (void)snprintf(line, sizeof line, "%d %u 1", JAIL_ID, host_id);
    return file_write_text(process, file, line);
}

/* For root, a uid that owns nothing and that no other run has, or failing that, nobody's. */
static bool map_user(pid_t init, char *order)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d", init);
    AUTO_FD int process = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (process < 0)
        return false;

    const unsigned others[] = {FIRST_UNUSED_ID + (unsigned)init, NOBODY_ID};
    *order = ORDER_CHANGE_USER;
    for (size_t i = 0; geteuid() == 0 && i < LEN(others); i++)
        if (write_map(process, "uid_map", others[i]))
            return write_map(process, "gid_map", others[i]);
    errno = EPERM;
    if (privilege_is_host_root())
        return false;

    *order = ORDER_KEEP_USER;
    return file_write_text(process, "setgroups", "deny") &&
           write_map(process, "uid_map", geteuid()) && write_map(process, "gid_map", getegid());
}

static pid_t clone_init(const struct jail_spec *spec, int control, int *pidfd)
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

static void send_order(const struct jail *jail, char order)
{
    /* If init is gone, its last report or its silence says so. */
    (void)send(jail->control, &order, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static bool fail_step(struct jail_report *failure, const char *step)
{
    *failure = failure_report(step, NULL, errno);
    return false;
}

bool jail_create(const struct jail_spec *spec, struct jail *jail, struct jail_report *failure)
{
    jail->spec = spec;
    AUTO_FD int far_end = -1;
    if (!packet_pair_open(&jail->control, &far_end))
        return fail_step(failure, "make a socket pair");

    int pidfd = -1;
    pid_t init = clone_init(spec, far_end, &pidfd);
    if (init < 0)
        return fail_step(failure, JAIL_STEP_NAMESPACES);
    jail->pidfd = pidfd;
    char order;
    if (map_user(init, &order)) {
        send_order(jail, order);
        return true;
    }
    /* An init that has already failed cannot be mapped, and its report has the first cause. */
    const int cause = errno;
    if (!jail_receive(jail, failure) || failure->event != JAIL_FAILED)
        *failure = failure_report(JAIL_STEP_MAP, NULL, cause);
    return false;
}

bool jail_start(const struct jail *jail, const struct jail_run *run, int64_t deadline_ms,
                struct jail_report *failure)
{
    AUTO_FD int own_stat = open("/proc/thread-self/stat", O_RDONLY | O_CLOEXEC);
    if (own_stat < 0)
        return fail_step(failure, "open /proc/thread-self/stat");
    /* If init is gone, its last report or its silence says so. */
    return run_message_send(jail->control, run, own_stat, deadline_ms) || errno == EPIPE ||
           errno == ECONNRESET || fail_step(failure, "copy the program's files");
}

void jail_close_root(struct jail *jail)
{
    fd_close(&jail->proc_fd);
    fd_close(&jail->disk_fd);
    fd_close(&jail->home_fd);
}

bool jail_receive(struct jail *jail, struct jail_report *report)
{
    struct passed_fds passed;
    ssize_t len;
    do {
        len = fds_receive(jail->control, (struct iovec){report, sizeof *report}, MSG_DONTWAIT,
                          &passed);
        if (len == sizeof jail->denials)
            memcpy(&jail->denials, report, sizeof jail->denials);
    } while (len == sizeof jail->denials);
    if (len < 0 && errno == EAGAIN)
        return false;

    if (len != sizeof *report)
        *report = (struct jail_report){.event = JAIL_GONE};
    const bool brings_root = report->event == JAIL_CREATED || report->event == JAIL_STARTED;
    if (brings_root && passed.count == ROOT_FDS) {
        jail_close_root(jail);
        jail->proc_fd = passed.items[0];
        jail->disk_fd = passed.items[1];
        jail->home_fd = passed.items[2];
    } else if (report->event == JAIL_LISTENING && passed.count == 1) {
        jail->listener = passed.items[0];
    } else if (brings_root || report->event == JAIL_LISTENING) {
        *report = failure_report("watch the sandbox", NULL, EMFILE);
    }
    return true;
}

void jail_pause(const struct jail *jail, bool is_paused)
{
    send_order(jail, is_paused ? ORDER_PAUSE : ORDER_RESUME);
}

void jail_freeze(struct jail *jail, bool is_frozen)
{
    jail->may_be_frozen |= is_frozen;
    send_order(jail, is_frozen ? ORDER_FREEZE : ORDER_THAW);
}

/* Under version 1 a frozen process does not die until it is thawed. init kills first and then
 * thaws, so that nothing runs in between. The rest is for an init that is stuck or dead. */
void jail_kill(struct jail *jail)
{
    enum { INIT_WAIT_MS = 1000 };
    if (jail->may_be_frozen && shutdown(jail->control, SHUT_WR) == 0)
        (void)!jail_wait(jail, INIT_WAIT_MS);
    if (jail->pidfd < 0)
        return;
    (void)syscall(SYS_pidfd_send_signal, jail->pidfd, SIGKILL, NULL, 0);
    if (jail->may_be_frozen)
        (void)freezer_set(&jail->spec->cgroups, false);
}

bool jail_wait(struct jail *jail, int timeout_ms)
{
    const int64_t deadline_ms = steady_ms() + timeout_ms;
    while (jail->pidfd >= 0) {
        int ready =
            poll(&(struct pollfd){jail->pidfd, POLLIN, 0}, 1, poll_timeout_until(deadline_ms));
        if (ready == 0)
            return false;
        if (ready > 0) {
            (void)waitid(P_PIDFD, (id_t)jail->pidfd, &(siginfo_t){0}, WEXITED);
            fd_close(&jail->pidfd);
        }
    }
    return true;
}

void jail_close(struct jail *jail)
{
    fd_close(&jail->pidfd);
    fd_close(&jail->control);
    jail_close_root(jail);
    fd_close(&jail->listener);
}
