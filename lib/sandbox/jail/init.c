/* Process 1 of a sandbox. It keeps its capabilities, which puts it out of the program's reach, and
 * it parses nothing that the program wrote. */
#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/fd.h"
#include "core/os/packet.h"
#include "core/os/privilege.h"
#include "sandbox/jail/inside.h"
#include "sandbox/jail/monitor.h"
#include "sandbox/jail/watchdog.h"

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
    const struct jail_plan *plan = inside->plan;
    int keep[6 + JAIL_V1_CGROUPS_MAX] = {inside->control, inside->runner_stat,
                                         plan->stdio[0],  plan->stdio[1],
                                         plan->stdio[2],  plan->cgroups.v2_dir};
    memcpy(keep + 6, plan->cgroups.v1_tasks, sizeof plan->cgroups.v1_tasks);
    umask(022);
    return close_all_but(keep, 6 + plan->cgroups.v1_count) && setsid() >= 0;
}

/* At 1, unlike 0, RLIMIT_CORE keeps the kernel from starting the host's handler of core dumps.
 * The other two are counted with those of the runner's user, who must keep some. */
static bool spare_host(struct inside *inside)
{
    (void)inside;
    return privilege_lower_limit(RLIMIT_CORE, 1) &&
           privilege_lower_limit(RLIMIT_SIGPENDING, 1024) &&
           privilege_lower_limit(RLIMIT_MSGQUEUE, 128 * KIB);
}

/* These too come out of the share of the runner's user. The files are this user namespace's. */
static bool bound_watches(struct inside *inside)
{
    (void)inside;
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
    inside->program = fork_into(inside->plan->cgroups.v2_dir);
    inside->gate = gate[inside->program == 0 ? 0 : 1];
    if (inside->program == 0)
        program_main(inside);
    const int keep[] = {inside->control, inside->gate, inside->runner_stat};
    return inside->program > 0 && close_all_but(keep, LEN(keep));
}

static bool await_user_map(struct inside *inside)
{
    errno = ESRCH;
    return recv(inside->control, &inside->user_order, 1, 0) == 1;
}

/* After the change of user, which resets both. If the runner died before, the socket tells. */
static bool protect_self(struct inside *inside)
{
    (void)inside;
    return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0;
}

static bool name_host(struct inside *inside)
{
    (void)inside;
    return sethostname(JAIL_HOSTNAME, strlen(JAIL_HOSTNAME)) == 0 && setdomainname("", 0) == 0;
}

static bool release_program(struct inside *inside)
{
    AUTO_FD int home = open(JAIL_HOME, O_PATH | O_CLOEXEC);
    const int fds[] = {inside->proc_fd, inside->disk_fd, home};
    /* A program that is already dead has a status, which says more than EPIPE does. */
    return home >= 0 && report_with_fds(inside, JAIL_READY, fds, LEN(fds)) &&
           (write(inside->gate, &inside->user_order, 1) == 1 || errno == EPIPE ||
            errno == ECONNRESET);
}

static void report(const struct inside *inside, const struct jail_report *what)
{
    (void)send(inside->control, what, sizeof *what, MSG_NOSIGNAL);
}

static int64_t microseconds(struct timeval time)
{
    return (int64_t)time.tv_sec * 1000000 + time.tv_usec;
}

static void report_end(const struct inside *inside, int wait_status, bool has_survivors)
{
    struct rusage own = {0};
    struct rusage children = {0};
    (void)getrusage(RUSAGE_SELF, &own);
    (void)getrusage(RUSAGE_CHILDREN, &children);
    /* The program began as a copy of the runner, which a large contract makes large. */
    const long small_kib = 4096;
    bool is_programs = own.ru_maxrss < small_kib || children.ru_maxrss > own.ru_maxrss + small_kib;
    report(inside, &(struct jail_report){
                       .event = JAIL_ENDED,
                       .wait_status = wait_status,
                       .has_survivors = has_survivors,
                       .cpu_us = microseconds(children.ru_utime) + microseconds(children.ru_stime),
                       .peak_rss_bytes = is_programs ? children.ru_maxrss * KIB : 0,
                   });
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

static bool obey(const struct inside *inside)
{
    char order;
    if (recv(inside->control, &order, 1, 0) != 1)
        return false;
    (void)kill(-1, order == ORDER_PAUSE ? SIGSTOP : SIGCONT);
    return true;
}

/* A program that failed before this has sent nothing, and has reported why. */
static struct monitor start_monitor(const struct inside *inside)
{
    char byte;
    struct passed_fds passed;
    (void)fds_receive(inside->gate, (struct iovec){&byte, 1}, 0, &passed);
    struct monitor monitor = monitor_start(inside->proc_fd, inside->plan->open_files,
                                           passed.count > 1 ? passed.items[1] : -1);
    monitor.gate = inside->gate;
    if (passed.count > 0)
        monitor_add_network(&monitor, passed.items[0]);
    return monitor;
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

static bool supervise(struct inside *inside)
{
    const int64_t deadline_ms = MIN(inside->plan->deadline_ms, steady_ms() + inside->plan->run_ms);
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    const int signals = signalfd(-1, &child, SFD_NONBLOCK);
    if (signals < 0)
        return false;
    struct monitor monitor = start_monitor(inside);
    struct watchdog watchdog = {inside->runner_stat, .is_runners = true};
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
        if (fds[1].revents && !obey(inside))
            return true;
    }
    report(inside, &(struct jail_report){.event = JAIL_EXPIRED});
    return true;
}

void init_main(const struct jail_plan *plan, int control, int runner_stat)
{
    static const struct step steps[] = {
        {"leave the runner's session", leave_runner},
        {"set resource limits", spare_host},
        {JAIL_STEP_CGROUP, fork_program},      /* with the runner's right to the cgroup */
        {JAIL_STEP_EXPOSE, root_open_sources}, /* with the runner's right to the paths */
        {JAIL_STEP_MAP, await_user_map},
        {"become the sandbox's user", become_user},
        {"tie the sandbox to its runner", protect_self},
        {"name the host", name_host},
        {"mount the workspace", root_make_disk},
        {"write", root_write_files}, /* while there is no link to follow */
        {JAIL_STEP_EXPOSE, root_attach_view},
        {JAIL_STEP_PROC, root_mount_proc}, /* only while the host's is in sight */
        {"bound inotify", bound_watches},
        {"mount /dev/pts", root_mount_terminals},
        {"bound the workspace", root_seal},
        {"make read-only", root_protect_inputs},
        {JAIL_STEP_ENTER, root_enter},
        {"release the program", release_program},
        {"supervise the program", supervise},
    };
    struct inside inside = {.plan = plan, .control = control, .runner_stat = runner_stat};
    steps_apply(&inside, steps, LEN(steps));
    _exit(0);
}
