/* The runner's side. */
#include "sandbox/jail/jail.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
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

static bool write_maps(int process, unsigned host_id, const char *more)
{
    return write_id_map(process, "uid_map", host_id, more) &&
           write_id_map(process, "gid_map", host_id, more);
}

/* For root, a uid that owns nothing and that no other run has, or failing that, nobody's. */
static bool map_user(struct jail *jail, pid_t init, char *order)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d", init);
    AUTO_FD int process = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (process < 0)
        return false;

    *order = ORDER_CHANGE_USER;
    if (geteuid() == 0) {
        const unsigned own_id = FIRST_UNUSED_ID + (unsigned)init;
        char spare[48];
        (void)snprintf(spare, sizeof spare, "%d %d %d", FIRST_SPARE_ID, FIRST_SPARE_ID, SPARE_IDS);
        const bool is_template = jail->spec->kind & FOR_TEMPLATES;
        const bool has_own_id = write_maps(process, own_id, is_template ? spare : "");
        jail->has_spare_ids = is_template && has_own_id;
        if (has_own_id || write_maps(process, NOBODY_ID, "")) {
            jail->host_id = has_own_id ? own_id : NOBODY_ID;
            return true;
        }
    }
    errno = EPERM;
    if (privilege_is_host_root())
        return false;

    *order = ORDER_KEEP_USER;
    return file_write_text(process, "setgroups", "deny") &&
           write_id_map(process, "uid_map", geteuid(), "") &&
           write_id_map(process, "gid_map", getegid(), "");
}

void jail_send_order(const struct jail *jail, char order)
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
    pid_t init = init_clone(spec, far_end, &pidfd);
    if (init < 0)
        return fail_step(failure, JAIL_STEP_NAMESPACES);
    jail->pidfd = pidfd;
    char order;
    if (map_user(jail, init, &order)) {
        jail_send_order(jail, order);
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
    union {
        struct jail_report report;
        unsigned denials;
        struct lookups lookups;
    } message;
    _Static_assert(sizeof message.report < sizeof message.lookups, "their sizes tell them apart");
    ssize_t len;
    do {
        len = fds_receive(jail->control, (struct iovec){&message, sizeof message}, MSG_DONTWAIT,
                          &passed);
        if (len == sizeof message.denials)
            jail->denials = message.denials;
        if (len == sizeof message.lookups)
            memcpy(jail->lookups.names, message.lookups.names, sizeof message.lookups - 1);
    } while (len == sizeof message.denials || len == sizeof message.lookups);
    if (len < 0 && errno == EAGAIN)
        return false;

    *report = len == sizeof *report ? message.report : (struct jail_report){.event = JAIL_GONE};
    const bool brings_root = report->event == JAIL_CREATED || report->event == JAIL_STARTED;
    if (brings_root && passed.count == ROOT_FDS) {
        jail_close_root(jail);
        jail->proc_fd = passed.items[0];
        jail->disk_fd = passed.items[1];
        jail->home_fd = passed.items[2];
    } else if (report->event == JAIL_LISTENING && passed.count == 1) {
        jail->listener = passed.items[0];
    } else if (report->event == JAIL_TERMINAL && passed.count == 2) {
        jail->pty = (struct pty){passed.items[0], passed.items[1]};
    } else if (report->event == JAIL_LAUNCHED && passed.count == 1 && jail->pidfd < 0) {
        jail->pidfd = passed.items[0];
    } else if (brings_root || report->event == JAIL_LISTENING || report->event == JAIL_LAUNCHED ||
               report->event == JAIL_TERMINAL) {
        *report = failure_report("watch the sandbox", NULL, EMFILE);
    }
    return true;
}

void jail_pause(const struct jail *jail, bool is_paused)
{
    jail_send_order(jail, is_paused ? ORDER_PAUSE : ORDER_RESUME);
}

void jail_signal(const struct jail *jail, int number, enum signal_target target)
{
    const struct signal_order order = {number, target};
    (void)send(jail->control, &order, sizeof order, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void jail_freeze(struct jail *jail, bool is_frozen)
{
    jail->may_be_frozen |= is_frozen;
    jail_send_order(jail, is_frozen ? ORDER_FREEZE : ORDER_THAW);
}

void jail_begin_step(struct jail *jail, const struct jail_step *step)
{
    jail->denials = 0;
    (void)send(jail->control, step, sizeof *step, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void jail_end_step(struct jail *jail)
{
    jail->may_be_frozen = jail->spec->cgroups.freezer >= 0;
    jail_send_order(jail, ORDER_END_STEP);
}

void jail_extend_step(const struct jail *jail)
{
    jail_send_order(jail, ORDER_EXTEND_STEP);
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
    fd_close(&jail->pty.master);
    fd_close(&jail->pty.slave);
}
