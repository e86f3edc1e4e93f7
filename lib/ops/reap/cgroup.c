/* A run's cgroups: removes an orphan's, and kills what is in a live run's. */
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/os/fd.h"
#include "ops/reap/pass.h"

struct run_cgroup {
    int parent;
    const char *name;
    int64_t deadline_ms;
};

bool is_cgroup(const struct run_resource *resource)
{
    return strcmp(resource->kind, "cgroup") == 0;
}

static bool is_in_cgroup_tree(int dir)
{
    struct statfs info;
    return fstatfs(dir, &info) == 0 &&
           (info.f_type == CGROUP_SUPER_MAGIC || info.f_type == CGROUP2_SUPER_MAGIC);
}

/* An orphan's processes die with their runner, so a dead runner's record gets nothing killed. */
static bool remove_when_empty(const struct run_cgroup *cgroup)
{
    while (unlinkat(cgroup->parent, cgroup->name, AT_REMOVEDIR) != 0) {
        if (errno != EBUSY || steady_ms() >= cgroup->deadline_ms)
            return errno == ENOENT;
        usleep(POLL_INTERVAL_US);
    }
    return true;
}

/* As "\nPID\nPID\n". A cgroup that was removed has none. */
static bool read_members(const struct run_cgroup *cgroup, struct buf *members)
{
    AUTO_POOL struct pool pool = {0};
    buf_add_char(members, '\n');
    return file_read(cgroup->parent, path_join(&pool, cgroup->name, "cgroup.procs"), MIB,
                     members) ||
           errno == ENOENT || errno == ENODEV;
}

/* A number that is still listed once it has been opened is the member's, or a dead process's. */
static void kill_members(const struct run_cgroup *cgroup, const char *members)
{
    enum { BATCH = 256 };
    AUTO_POOL struct pool pool = {0};
    long pids[BATCH];
    int pidfds[BATCH];
    size_t count = 0;
    for (char *end; count < BATCH && (pids[count] = strtol(members, &end, 10)) > 0; count++) {
        pidfds[count] = fd_keep(&pool, (int)syscall(SYS_pidfd_open, pids[count], 0));
        members = end;
    }
    AUTO_BUF struct buf still = {0};
    if (!read_members(cgroup, &still))
        return;
    for (size_t i = 0; i < count; i++)
        if (strstr(buf_text(&still), pool_printf(&pool, "\n%ld\n", pids[i])))
            (void)syscall(SYS_pidfd_send_signal, pidfds[i], SIGKILL, NULL, 0);
}

static bool kill_until_empty(const struct run_cgroup *cgroup)
{
    for (bool is_first = true;; is_first = false) {
        AUTO_BUF struct buf members = {0};
        if (!read_members(cgroup, &members))
            return false;
        if (members.len == 1)
            return true;
        errno = EBUSY;
        if (!is_first && steady_ms() >= cgroup->deadline_ms)
            return false;
        kill_members(cgroup, members.data);
        usleep(POLL_INTERVAL_US);
    }
}

static bool is_named_as_ours(const char *path)
{
    return *path == '/' && is_run_resource_name(path_basename(path));
}

/* Under cgroup v1 a frozen process does not die of SIGKILL, and keeps all of its cgroups busy. A
 * live run's get the signal first, so that they do no more once they are thawed. */
static void thaw(const char *path, bool is_live)
{
    AUTO_FD int dir = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (!is_named_as_ours(path) || !is_in_cgroup_tree(dir) ||
        faccessat(dir, "freezer.state", F_OK, 0) != 0)
        return;
    const struct run_cgroup freezer = {dir, "."};
    AUTO_BUF struct buf members = {0};
    if (is_live && read_members(&freezer, &members))
        kill_members(&freezer, members.data);
    (void)!file_write_text(dir, "freezer.state", "THAWED");
}

static bool reap_one(const struct reaper *reaper, const struct run_entry *run, const char *path,
                     int64_t deadline_ms)
{
    static const char foreign[] = "the run's record names it, but it is no cgroup of sbx's";
    AUTO_POOL struct pool pool = {0};
    const struct reaped thing = thing_of_run(run, "cgroup", path);
    if (!is_named_as_ours(path))
        return report(reaper, thing, OUTCOME_FAILED, foreign);
    const struct run_cgroup cgroup = {
        fd_keep(&pool, open(path_dirname(&pool, path), O_PATH | O_DIRECTORY | O_CLOEXEC)),
        path_basename(path), deadline_ms};
    if (cgroup.parent < 0 || faccessat(cgroup.parent, cgroup.name, F_OK, 0) != 0)
        return errno == ENOENT || report(reaper, thing, OUTCOME_FAILED, strerror(errno));
    if (!is_in_cgroup_tree(cgroup.parent))
        return report(reaper, thing, OUTCOME_FAILED, foreign);

    if (reaper->is_dry_run)
        return report(reaper, thing, OUTCOME_DUE, NULL);
    if (run->is_live ? kill_until_empty(&cgroup) : remove_when_empty(&cgroup))
        return report(reaper, thing, run->is_live ? OUTCOME_STOPPED : OUTCOME_GONE, NULL);
    return report(reaper, thing, OUTCOME_FAILED,
                  errno == EBUSY ? "a process is still in it" : strerror(errno));
}

bool cgroups_reap(const struct reaper *reaper, const struct run_entry *run)
{
    const int64_t deadline_ms = steady_ms() + reaper->wait_ms;
    for (size_t i = 0; i < run->resources.count; i++)
        if (is_cgroup(&run->resources.items[i]) && !reaper->is_dry_run)
            thaw(run->resources.items[i].path, run->is_live);
    bool ok = true;
    for (size_t i = 0; i < run->resources.count; i++)
        if (is_cgroup(&run->resources.items[i]))
            ok &= reap_one(reaper, run, run->resources.items[i].path, deadline_ms);
    return ok;
}
