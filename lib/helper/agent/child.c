#include "helper/agent/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "core/os/landlock.h"
#include "core/os/packet.h"
#include "helper/agent/loopback.h"
#include "sandbox/jail/listing.h"
#include "sandbox/jail/stdout_buffer.h"

int64_t child_count_others(void)
{
    enum { OTHERS_MAX = 16 }; /* any more are another pod's, and may end */
    struct rlimit given = {0};
    (void)getrlimit(RLIMIT_NPROC, &given);
    rlim_t count = 0;
    for (; count < OTHERS_MAX; count++) {
        (void)setrlimit(RLIMIT_NPROC, &(struct rlimit){count + 1, given.rlim_max});
        const pid_t pid = fork();
        if (pid == 0)
            _exit(0);
        if (pid > 0 && waitpid(pid, NULL, 0) == pid)
            break;
    }
    (void)setrlimit(RLIMIT_NPROC, &given);
    return (int64_t)count;
}

bool child_open_stdio(struct agent_child *child, const struct wire_start *start, int *const ends[3],
                      int stdio[3])
{
    if (!stdio_pipes_open(ends, stdio) ||
        (start->merges_output && dup3(stdio[1], stdio[2], O_CLOEXEC) < 0))
        return false;
    for (size_t i = 0; i < LEN(child->output_pipes); i++)
        child->output_pipes[i] = pipe_inode(*ends[1 + i]);
    if (!relay_insert(&child->relay, ends))
        return false;
    if (!start->has_stdin_file)
        return true;
    fd_close(&stdio[0]);
    stdio[0] = open(WIRE_STDIN_PATH, O_RDONLY | O_CLOEXEC);
    return stdio[0] >= 0 && unlink(WIRE_STDIN_PATH) == 0;
}

bool child_start(struct agent_child *child, struct jail_run *run, const struct wire_start *limits,
                 int epoll, struct jail_report *failure)
{
    const int64_t tasks = limits->pids + (limits->is_live != 0);
    const struct jail_spec spec = {
        .has_ip_sockets = limits->has_ip_sockets != 0,
        .has_memory_cgroup = true,
        .open_files = limits->open_files,
        .tasks = child->other_tasks ? tasks + child->other_tasks - 1 : 0, /* it adds init */
        .landlock_abi = landlock_abi(),
        .guards_inputs = child->guards_inputs,
        .relay = child->relay.pid,
    };
    child->has_loopback = !spec.has_ip_sockets && loopback_is_private();
    int control[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, control) != 0 ||
        (child->pid = fork()) < 0) {
        *failure = (struct jail_report){JAIL_FAILED, "fork", .error = errno};
        return false;
    }
    if (child->pid == 0)
        jail_exec_in_pod(&spec, run, control[1]);

    for (size_t i = 0; i < LEN(run->stdio); i++)
        fd_close(&run->stdio[i]);
    fd_close(&control[1]);
    AUTO_FD int reports = control[0];
    struct passed_fds passed;
    if (fds_receive(reports, (struct iovec){failure, sizeof *failure}, 0, &passed) ==
        sizeof *failure)
        return false;
    child->monitor =
        monitor_start(child->proc_fd, limits->open_files, passed.count ? passed.items[0] : -1);
    child->lacks_monitor = passed.count == 0;
    if (passed.count && !wake_on_change(epoll, passed.items[0])) {
        *failure = (struct jail_report){JAIL_FAILED, "start the monitor", .error = errno};
        return false;
    }
    char relay_stat[32];
    (void)snprintf(relay_stat, sizeof relay_stat, "%d/stat", child->relay.pid);
    child->watchdog.reader_stat = openat(child->proc_fd, relay_stat, O_RDONLY | O_CLOEXEC);
    (void)send(reports, &(char){0}, 1, MSG_NOSIGNAL);
    return recv(reports, failure, sizeof *failure, 0) != sizeof *failure;
}

static bool takes_call(void *context, const struct seccomp_notif *call)
{
    struct agent_child *child = context;
    struct monitor *monitor = &child->monitor;
    const bool has_only_loopback = child->has_loopback && !monitor->allows_ip_sockets;
    switch (call->data.nr) {
    case SYS_close:
        return false;
    case SYS_socket:
        return has_only_loopback && loopback_give_socket(monitor, call);
    case SYS_connect:
        monitor_answer(monitor, call, has_only_loopback ? loopback_refusal(monitor, call) : 0);
        return true;
    default:
        monitor_answer(monitor, call, inputs_refusal(child->inputs, child->proc_fd, call));
        return true;
    }
}

int64_t child_monitor(struct agent_child *child)
{
    child->monitor.takes_call = takes_call;
    child->monitor.context = child;
    return monitor_check(&child->monitor);
}

int64_t child_watch(struct agent_child *child)
{
    const int64_t monitor_ms = child_monitor(child);
    const int64_t watchdog_ms = watchdog_check(&child->watchdog, child->proc_fd);
    return MIN(monitor_ms, watchdog_ms);
}

/* Only kill(-1) cannot be outrun by a fork. It takes the relay too, which goes on at once. */
void child_pause(const struct agent_child *child, bool is_paused)
{
    (void)kill(-1, is_paused ? SIGSTOP : SIGCONT);
    (void)kill(child->relay.pid, SIGCONT);
}

/* The next that is the program's, or 0. */
static pid_t next_process(const struct agent_child *child, struct listing *processes)
{
    pid_t pid;
    while ((pid = listing_next_pid(processes)) == 1 || pid == child->relay.pid)
        continue;
    return pid;
}

/* One that cannot be interrupted, as the parent of a vfork, stops before it runs any code. */
static bool may_run(int threads, pid_t thread)
{
    const char state = thread_state_at(threads, thread);
    return state == 'R' || state == 'S';
}

bool child_is_stopped(const struct agent_child *child)
{
    bool is_stopped = true;
    struct listing processes = listing_open(child->proc_fd, ".");
    for (pid_t process; is_stopped && (process = next_process(child, &processes));) {
        char path[32];
        (void)snprintf(path, sizeof path, "%d/task", process);
        struct listing threads = listing_open(child->proc_fd, path);
        for (pid_t thread; is_stopped && (thread = listing_next_pid(&threads));)
            is_stopped = !may_run(threads.fd, thread);
        fd_close(&threads.fd);
    }
    is_stopped &= processes.fd >= 0;
    fd_close(&processes.fd);
    return is_stopped;
}

void child_list(const struct agent_child *child, struct buf *pids)
{
    buf_resize(pids, 0);
    struct listing processes = listing_open(child->proc_fd, ".");
    for (pid_t process; (process = next_process(child, &processes));)
        buf_add(pids, &process, sizeof process);
    fd_close(&processes.fd);
}

void child_limit_tasks(const struct agent_child *child, int64_t count)
{
    struct listing processes = listing_open(child->proc_fd, ".");
    for (pid_t process; child->other_tasks && (process = next_process(child, &processes));) {
        struct rlimit limit;
        if (prlimit(process, RLIMIT_NPROC, NULL, &limit) != 0)
            continue;
        limit.rlim_cur = MIN((rlim_t)(count + child->other_tasks), limit.rlim_max);
        (void)prlimit(process, RLIMIT_NPROC, &limit, NULL);
    }
    fd_close(&processes.fd);
}

bool child_reap(struct agent_child *child)
{
    enum { BATCH = 1000 };
    for (int i = 0; i < BATCH; i++) {
        int status;
        const pid_t pid = waitpid(-1, &status, WNOHANG | __WALL);
        if (pid <= 0)
            return false;
        if (pid == child->pid) {
            child->pid = 0;
            child->has_ended = true;
            child->wait_status = status;
        }
    }
    return true;
}

/* kill(-1) would take the relay too. A process can outrun a walk of /proc by forking, but each
 * descends from process 1, which so has a child for as long as any is left. */
bool child_sweep(struct agent_child *child)
{
    enum { PIDS_AHEAD = 64 };
    const pid_t relay = child->relay.pid;
    pid_t last = 1;
    AUTO_DIR DIR *proc = dir_open_at(child->proc_fd, ".");
    for (const char *name; proc && (name = dir_next(proc));) {
        const pid_t pid = (pid_t)strtol(name, NULL, 10);
        if (pid > 1 && pid != relay)
            (void)kill(last = pid, SIGKILL);
    }
    for (pid_t pid = last + 1; pid <= last + PIDS_AHEAD; pid++)
        if (pid != relay)
            (void)kill(pid, SIGKILL);
    (void)child_reap(child);
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 && errno == ECHILD;
}

void child_forget(struct agent_child *child)
{
    fd_close(&child->monitor.notifications);
    fd_close(&child->watchdog.reader_stat);
    child->has_ended = false;
    child->wait_status = 0;
}
