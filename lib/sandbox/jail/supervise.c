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
#include "sandbox/jail/suspend.h"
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

/* These two messages, known by their sizes, are the runner's `jail->lookups` and `jail->denials`.
 */
static void report_denials(struct inside *inside, struct monitor *monitor)
{
    if (monitor->has_new_lookups)
        (void)send(inside->control, &monitor->lookups, sizeof monitor->lookups,
                   MSG_NOSIGNAL | MSG_DONTWAIT);
    monitor->has_new_lookups = false;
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
        pid = waitpid(-1, &status, WNOHANG | __WALL | (inside->spec->has_terminal ? WUNTRACED : 0));
        if (pid > 0 && WIFSTOPPED(status)) {
            if (pid == inside->program && inside->spec->has_terminal && WSTOPSIG(status) == SIGTSTP)
                report_send(inside, (struct jail_report){JAIL_STOPPED}, NULL, 0);
            suspend_release(pid, status);
        } else if (pid > 0 && pid == inside->program) {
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
bool init_set_frozen(struct inside *inside, bool is_frozen)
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
        return init_set_frozen(inside, order == ORDER_FREEZE);
    (void)kill(-1, order == ORDER_PAUSE ? SIGSTOP : SIGCONT);
    return true;
}

/* If the waiting program is killed, init goes too, or a run would be told that its code was. */
static void await_order(const struct inside *inside)
{
    struct pollfd fds[] = {{inside->control, POLLIN}, {inside->gate}};
    (void)poll(fds, LEN(fds), -1);
    if (fds[1].revents)
        _exit(0);
}

/* A runner whose run is here already is not woken to hear that it could send one. */
static bool receive_run(struct inside *inside)
{
    const struct iovec body = {&inside->message, sizeof inside->message};
    for (bool has_reported = false;;) {
        const ssize_t len = fds_receive(inside->control, body, MSG_DONTWAIT, &inside->run_fds);
        if (len < 0 && errno == EAGAIN) {
            join_program(inside);
            if (!has_reported && !report_with_root(inside, JAIL_CREATED))
                return false;
            has_reported = true;
            await_order(inside);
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
static void keep_to_share(struct monitor *monitor, int64_t setup_cpu_ms)
{
    enum { GRACE_MS = 100, SHARE = 10, REST_MS = 10 };
    if (own_cpu_ms() - setup_cpu_ms > GRACE_MS + (steady_ms() - monitor->started_ms) / SHARE)
        monitor->rest_ms = REST_MS;
}

struct supervisor {
    int signals;
    struct monitor monitor;
    struct watchdog watchdog;
    int64_t setup_cpu_ms;
    int64_t run_deadline_ms;
    int64_t deadline_ms; /* the run's, or that of a step */
};

static bool begin_step(struct inside *inside, struct supervisor *supervisor)
{
    struct monitor *monitor = &supervisor->monitor;
    if (!live_begin_step(inside))
        return false;
    monitor_restart(monitor);
    monitor->resolver = inside->live.endpoint_count > 0 ? -1 : inside->resolver;
    monitor->listener = listener_without_proxy(inside);
    inside->reported_denials = 0;
    supervisor->setup_cpu_ms = own_cpu_ms();
    supervisor->deadline_ms = inside->live.step.deadline_ms;
    return reap(inside, monitor) &&
           report_send(inside, (struct jail_report){JAIL_STEP_BEGUN}, NULL, 0);
}

static bool end_step(struct inside *inside, struct supervisor *supervisor)
{
    if (!live_end_step(inside))
        return false;
    monitor_finish(&supervisor->monitor, true);
    report_denials(inside, &supervisor->monitor);
    supervisor->deadline_ms = supervisor->run_deadline_ms;
    return report_send(inside, (struct jail_report){JAIL_STEP_ENDED}, NULL, 0);
}

static void send_signal(const struct inside *inside, struct signal_order order)
{
    const pid_t targets[] = {
        [TO_PROGRAM] = inside->program, [TO_GROUP] = -inside->program, [TO_ALL] = -1};
    if (targets[order.target])
        (void)kill(targets[order.target], order.number);
}

/* This and the next return false if the sandbox must end. */
static bool take_order(struct inside *inside, struct supervisor *supervisor)
{
    union {
        char order;
        struct signal_order signal;
        struct jail_step step;
    } message;
    struct passed_fds passed;
    const ssize_t len =
        fds_receive(inside->control, (struct iovec){&message, sizeof message}, 0, &passed);
    if (len == sizeof message.step) {
        inside->live.step = message.step;
        return begin_step(inside, supervisor);
    }
    if (len == sizeof message.signal) {
        send_signal(inside, message.signal);
        return true;
    }
    if (len != 1 || message.order == ORDER_KEEP)
        return false;
    if (message.order == ORDER_ATTACH) {
        init_attach(inside, &passed);
        return true;
    }
    if (message.order == ORDER_EXTEND_STEP) {
        supervisor->deadline_ms = steady_ms() + JAIL_STEP_GRACE_MS;
        return true;
    }
    return message.order == ORDER_END_STEP ? end_step(inside, supervisor)
                                           : obey(inside, message.order);
}

/* Between steps nothing is reaped, since that would resume what is suspended. */
static bool take_signal(struct inside *inside, struct supervisor *supervisor)
{
    struct signalfd_siginfo info;
    if (read(supervisor->signals, &info, sizeof info) <= 0)
        return true;
    if (inside->live.is_idle) {
        siginfo_t child = {0};
        (void)waitid(P_PID, (id_t)inside->program, &child, WEXITED | WNOHANG | WNOWAIT);
        if (!child.si_pid || child.si_code == CLD_TRAPPED)
            return true;
        (void)kill(-1, SIGKILL);
    }
    return reap(inside, &supervisor->monitor);
}

/* Returns when it is next due. */
static int64_t watch_program(struct inside *inside, struct supervisor *supervisor)
{
    keep_to_share(&supervisor->monitor, supervisor->setup_cpu_ms);
    const int64_t monitor_ms = monitor_check(&supervisor->monitor);
    const int64_t watchdog_ms = watchdog_check(&supervisor->watchdog, inside->proc_fd);
    report_denials(inside, &supervisor->monitor);
    return MIN(monitor_ms, watchdog_ms);
}

static bool supervisor_open(struct inside *inside, struct supervisor *supervisor)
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
    monitor.overlays = &inside->overlays;
    monitor.resolver = inside->resolver;
    if (inside->is_in_network)
        monitor_open_counters(&monitor);
    const struct watchdog watchdog = {inside->run_fds.items[RUN_FD_RUNNER_STAT],
                                      .is_runners = true};
    *supervisor =
        (struct supervisor){signals, monitor, watchdog, own_cpu_ms(), deadline_ms, deadline_ms};
    return true;
}

bool supervise_program(struct inside *inside)
{
    enum { SIGNALS, CONTROL, IDLE_COUNT };
    struct supervisor supervisor;
    if (!supervisor_open(inside, &supervisor))
        return false;
    const struct monitor *monitor = &supervisor.monitor;
    while (steady_ms() < supervisor.deadline_ms) {
        const bool is_idle = inside->live.is_idle;
        const int64_t next_ms = is_idle ? INT64_MAX : watch_program(inside, &supervisor);
        struct pollfd fds[] = {[SIGNALS] = {supervisor.signals, POLLIN},
                               [CONTROL] = {inside->control, POLLIN},
                               {monitor->notifications, POLLIN},
                               {monitor->resolver, POLLIN},
                               {monitor->listener, POLLIN}};
        (void)poll(fds, is_idle ? IDLE_COUNT : LEN(fds),
                   poll_timeout_until(MIN(supervisor.deadline_ms, next_ms)));
        if ((fds[SIGNALS].revents && !take_signal(inside, &supervisor)) ||
            (fds[CONTROL].revents && !take_order(inside, &supervisor)))
            return true;
    }
    report_send(inside, (struct jail_report){JAIL_EXPIRED}, NULL, 0);
    return true;
}
