/* What a live jail's init does as a step begins and ends. */
#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "sandbox/jail/inside.h"
#include "sandbox/jail/listing.h"
#include "sandbox/jail/suspend.h"

static bool has_freezer(const struct inside *inside)
{
    return inside->spec->cgroups.freezer >= 0;
}

static bool resize_disk(struct inside *inside)
{
    const struct jail_step *step = &inside->live.step;
    return !step->disk_blocks || root_resize(step->disk_blocks, step->disk_inodes);
}

/* The soft limit, which seccomp keeps the program from changing. init counts as a task. */
static bool limit_tasks(struct inside *inside)
{
    struct live_state *live = &inside->live;
    if (live->step.tasks == (live->tasks ?: inside->spec->tasks))
        return true;
    live->tasks = live->step.tasks;
    struct rlimit limit;
    struct listing processes = listing_open(inside->proc_fd, ".");
    bool ok = processes.fd >= 0 && getrlimit(RLIMIT_NPROC, &limit) == 0;
    limit.rlim_cur = ok ? MIN((rlim_t)live->tasks + 1, limit.rlim_max) : 0;
    for (pid_t process; ok && (process = listing_next_pid(&processes));)
        ok = process == 1 || prlimit(process, RLIMIT_NPROC, &limit, NULL) == 0 || errno == ESRCH;
    fd_close(&processes.fd);
    return ok;
}

static bool thaw(struct inside *inside)
{
    struct live_state *live = &inside->live;
    if (live->was_signalled)
        (void)kill(-1, SIGCONT);
    live->was_signalled = live->is_idle = false;
    return !has_freezer(inside) || init_set_frozen(inside, false);
}

static bool freeze(struct inside *inside)
{
    inside->live.is_idle = true;
    if (has_freezer(inside))
        return init_set_frozen(inside, true);
    if (suspend_all(inside->proc_fd, &inside->live.was_signalled))
        return true;
    inside->subject = errno == EBUSY ? "while one of its processes traces another" : NULL;
    return false;
}

bool live_begin_step(struct inside *inside)
{
    static const struct step steps[] = {
        {"bound the workspace", resize_disk},
        {"set resource limits", limit_tasks},
        {"listen for the proxy", renew_listeners},
        {"thaw the sandbox", thaw},
    };
    return steps_apply(inside, steps, LEN(steps));
}

bool live_end_step(struct inside *inside)
{
    static const struct step steps[] = {{"freeze the sandbox", freeze}};
    return steps_apply(inside, steps, LEN(steps));
}
