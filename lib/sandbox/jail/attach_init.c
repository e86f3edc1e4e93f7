/* What the runner and init do to attach a command, and to keep a jail after its program. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/fd.h"
#include "sandbox/jail/attach_supervisor.h"

bool jail_attach(const struct jail *jail, int channel, const struct jail_cgroups *cgroups)
{
    int fds[2 + JAIL_CGROUPS_MAX] = {channel};
    size_t count = 1 + cgroups->task_file_count;
    memcpy(fds + 1, cgroups->task_files, sizeof cgroups->task_files);
    /* init no longer has the runner's right to start a process there. */
    const bool is_v2 = cgroups->v2_dir >= 0;
    AUTO_FD int v2_tasks =
        is_v2 ? openat(cgroups->v2_dir, "cgroup.procs", O_WRONLY | O_CLOEXEC) : -1;
    if (is_v2)
        fds[count++] = v2_tasks;
    return fds[count - 1] >= 0 &&
           fds_send(jail->control, (struct iovec){&(char){ORDER_ATTACH}, 1}, fds, count);
}

void jail_keep(const struct jail *jail)
{
    jail_send_order(jail, ORDER_KEEP);
}

static _Noreturn void become_supervisor(const struct inside *init, const struct passed_fds *passed)
{
    static struct attach_supervisor supervisor;
    struct jail_spec *spec = &supervisor.spec;
    *spec = *init->spec;
    spec->tasks = init->live.tasks ?: spec->tasks;
    spec->cgroups.task_file_count = MIN(passed->count - 1, JAIL_CGROUPS_MAX);
    memcpy(spec->cgroups.task_files, passed->items + 1, sizeof spec->cgroups.task_files);
    supervisor.channel = passed->items[0];
    supervisor.terminal[0] = supervisor.terminal[1] = -1;
    supervisor.shares_network = init->is_in_network && !spec->has_proxy;
    spec->has_proxy = true; /* so that nothing waits in a new network to refuse its look-ups */
    attach_supervise(&supervisor);
}

void init_attach(struct inside *inside, struct passed_fds *passed)
{
    attach_set_title(inside->proc_fd, "sbx-init"); /* the command's /proc shows init */
    const long pid = passed->count ? syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL) : 1;
    if (pid == 0)
        become_supervisor(inside, passed);
    if (pid < 0) {
        const struct jail_report failure = failure_report("fork", NULL, errno);
        attach_send_last(passed->items[0], ATTACH_FAILED, &failure, sizeof failure);
    }
    while (passed->count > 0)
        fd_close(&passed->items[--passed->count]);
}

/* The end of the socket tells of the runner's death. */
bool init_keep(struct inside *inside)
{
    enum { REAP_MS = 1000 };
    const int64_t keep_ms = inside->message.run.keep_ms;
    if (!keep_ms || inside->is_frozen)
        return true;
    (void)kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0)
        continue;
    if (errno != ECHILD || prctl(PR_SET_PDEATHSIG, 0) != 0 ||
        !report_send(inside, (struct jail_report){JAIL_KEPT}, NULL, 0))
        return true;
    for (const int64_t deadline_ms = steady_ms() + keep_ms; steady_ms() < deadline_ms;) {
        while (waitpid(-1, NULL, WNOHANG | __WALL) > 0)
            continue;
        if (poll(&(struct pollfd){inside->control, POLLIN}, 1, REAP_MS) != 1)
            continue;
        char order;
        struct passed_fds passed;
        if (fds_receive(inside->control, (struct iovec){&order, 1}, 0, &passed) != 1)
            break;
        if (order == ORDER_ATTACH)
            init_attach(inside, &passed);
    }
    return true;
}
