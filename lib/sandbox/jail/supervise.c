/* What init does once the sandbox is built: it obeys the runner, reaps, and reports. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "sandbox/jail/inside.h"
#include "sandbox/jail/monitor.h"
#include "sandbox/jail/watchdog.h"

bool report_with_root(const struct inside *inside, enum jail_event event)
{
    AUTO_FD int home = open(JAIL_HOME, O_PATH | O_CLOEXEC);
    const int fds[ROOT_FDS] = {inside->proc_fd, inside->disk_fd, home};
    return home >= 0 && report_send(inside, (struct jail_report){event}, fds, LEN(fds));
}

static int64_t microseconds(struct timeval time)
{
    return (int64_t)time.tv_sec * 1000000 + time.tv_usec;
}

static void report_end(const struct inside *inside, int wait_status, bool has_survivors)
{
    struct rusage children = {0};
    (void)getrusage(RUSAGE_CHILDREN, &children);
    /* The program began as a copy of the runner, which a large contract makes large. */
    const long small_kib = 4096;
    bool is_programs = inside->forked_rss_kib < small_kib ||
                       children.ru_maxrss > inside->forked_rss_kib + small_kib;
    const struct jail_report report = {
        .event = JAIL_ENDED,
        .wait_status = wait_status,
        .has_survivors = has_survivors,
        .cpu_us = microseconds(children.ru_utime) + microseconds(children.ru_stime),
        .peak_rss_bytes = is_programs ? children.ru_maxrss * KIB : 0,
    };
    report_send(inside, report, NULL, 0);
}

/* A message that is only this word is the runner's `jail->denials`. */
static void report_denials(struct inside *inside, const struct monitor *monitor)
{
    if (monitor->denials != inside->reported_denials)
        (void)send(inside->control, &monitor->denials, sizeof monitor->denials, MSG_NOSIGNAL);
    inside->reported_denials = monitor->denials;
}

/* Returns whether any process is left. Survivors are the runner's to measure and then to kill. */
static bool reap(struct inside *inside, struct monitor *monitor)
{
    enum { BATCH = 1000 };
    bool has_ended = false;
    int main_status = 0;
    pid_t pid = 1;
    for (int i = 0; pid > 0 && !(has_ended && i >= BATCH); i++) {
        int status;
        pid = waitpid(-1, &status, WNOHANG | __WALL);
        if (pid > 0 && pid == inside->program) {
            has_ended = true;
            main_status = status;
            inside->program = 0;
        }
    }
    if (has_ended) {
        monitor_finish(monitor, pid >= 0);
        report_denials(inside, monitor);
        report_end(inside, main_status, pid >= 0);
    }
    return pid >= 0;
}

/* Under version 1 a frozen process does not die until it is thawed. For that long, init must
 * outlive its runner, whose death it then learns of from the socket. */
static bool set_frozen(struct inside *inside, bool is_frozen)
{
    const struct jail_cgroups *cgroups = &inside->spec->cgroups;
    join_program(inside);
    if (is_frozen && !cgroups->is_freezer_v2 && prctl(PR_SET_PDEATHSIG, 0) != 0)
        return false;
    if (!freezer_set(cgroups, is_frozen))
        return false;
    inside->is_frozen = is_frozen;
    return is_frozen || prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
}

/* False if the sandbox must end. */
static bool obey(struct inside *inside, char order)
{
    if (order == ORDER_FREEZE || order == ORDER_THAW)
        return set_frozen(inside, order == ORDER_FREEZE);
    (void)kill(-1, order == ORDER_PAUSE ? SIGSTOP : SIGCONT);
    return true;
}

/* False if the waiting program dies first, since a run must not be told that it was killed. */
static bool await_order(const struct inside *inside)
{
    struct pollfd fds[] = {{inside->control, POLLIN}, {inside->gate}};
    (void)poll(fds, LEN(fds), -1);
    errno = ESRCH;
    return !fds[1].revents;
}

/* A runner whose run is here already is not woken to hear that it could send one. */
static bool receive_run(struct inside *inside)
{
    const struct iovec body = {&inside->message, sizeof inside->message};
    for (bool has_reported = false;;) {
        const ssize_t len = fds_receive(inside->control, body, MSG_DONTWAIT, &inside->run_fds);
        if (len < 0 && errno == EAGAIN) {
            join_program(inside);
            if ((!has_reported && !report_with_root(inside, JAIL_CREATED)) || !await_order(inside))
                return false;
            has_reported = true;
        } else if (len != 1) {
            errno = len == sizeof inside->message ? EMFILE : ESRCH;
            return inside->run_fds.count == RUN_FD_COUNT;
        } else if (!obey(inside, *(const char *)body.iov_base)) {
            return false;
        }
    }
}

bool await_run(struct inside *inside)
{
    struct rusage own = {0};
    (void)getrusage(RUSAGE_SELF, &own);
    inside->forked_rss_kib = own.ru_maxrss;
    if (!receive_run(inside))
        return false;
    inside->mapped_run =
        run_message_map_files(&inside->message, inside->run_fds.items[RUN_FD_CONTENT]);
    return inside->mapped_run != NULL;
}

static int64_t own_cpu_ms(void)
{
    struct rusage own = {0};
    (void)getrusage(RUSAGE_SELF, &own);
    return (microseconds(own.ru_utime) + microseconds(own.ru_stime)) / 1000;
}

/* No limit counts init's time, and the program can keep it busy with closes and look-ups. */
static void keep_to_share(const struct monitor *monitor, int64_t setup_cpu_ms)
{
    enum { GRACE_MS = 100, SHARE = 10, REST_MS = 10 };
    if (own_cpu_ms() - setup_cpu_ms > GRACE_MS + (steady_ms() - monitor->started_ms) / SHARE)
        (void)poll(NULL, 0, REST_MS);
}

bool supervise_program(struct inside *inside)
{
    const struct jail_run *run = &inside->message.run;
    const int64_t deadline_ms = MIN(run->deadline_ms, steady_ms() + run->run_ms);
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    const int signals = signalfd(-1, &child, SFD_NONBLOCK);
    if (signals < 0)
        return false;
    join_program(inside);
    struct monitor monitor =
        monitor_start(inside->proc_fd, inside->spec->open_files, inside->notifications);
    monitor.gate = inside->gate;
    monitor.resolver = inside->resolver;
    if (inside->is_in_network)
        monitor_open_counters(&monitor);
    struct watchdog watchdog = {inside->run_fds.items[RUN_FD_RUNNER_STAT], .is_runners = true};
    const int64_t setup_cpu_ms = own_cpu_ms();

    while (steady_ms() < deadline_ms) {
        keep_to_share(&monitor, setup_cpu_ms);
        const int64_t monitor_ms = monitor_check(&monitor);
        const int64_t watchdog_ms = watchdog_check(&watchdog, inside->proc_fd);
        report_denials(inside, &monitor);
        struct pollfd fds[] = {{signals, POLLIN},
                               {inside->control, POLLIN},
                               {monitor.notifications, POLLIN},
                               {monitor.resolver, POLLIN}};
        (void)poll(fds, LEN(fds),
                   poll_timeout_until(MIN(deadline_ms, MIN(monitor_ms, watchdog_ms))));
        struct signalfd_siginfo info;
        if (fds[0].revents && read(signals, &info, sizeof info) > 0 && !reap(inside, &monitor))
            return true;
        char order;
        if (fds[1].revents && (recv(inside->control, &order, 1, 0) != 1 || !obey(inside, order)))
            return true;
    }
    report_send(inside, (struct jail_report){JAIL_EXPIRED}, NULL, 0);
    return true;
}
