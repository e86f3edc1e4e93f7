/* Opening a run's record, and writing its audit records, in its runner's place. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/os/fd.h"
#include "ops/reap/pass.h"

struct reaped thing_of_run(const struct run_entry *run, const char *thing, const char *name)
{
    return (struct reaped){thing, name, run->is_live ? DUE_CANCELLED : DUE_ORPHANED,
                           run->execution_id, run->tenant_id};
}

/* Reapers keep each other out with a lock of another sort, so that none passes for a runner. */
bool run_open(struct pool *pool, struct run_entry *run)
{
    struct run_record *record = &run->record;
    record->fd = openat(record->state->fd, record->live_name,
                        O_RDWR | O_APPEND | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (record->fd < 0 || !run_entry_read(pool, run))
        return false;
    if (!run->is_live && (fcntl(record->fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0 ||
                          !run_entry_read(pool, run))) /* with what the last reaper added */
        return false;
    return state_is_file(record->state, record->live_name, record->fd);
}

void run_release(struct run_entry *run)
{
    fd_close(&run->record.fd);
}

struct result run_result(const struct run_entry *run)
{
    struct result result = result_new(
        (struct identity){run->execution_id, run->tenant_id, run->subject, run->trace_id});
    result.contract_digest = run->contract_digest;
    return result;
}

json_t *run_audit_record(const struct run_entry *run, const char *event)
{
    const struct result result = run_result(run);
    return result_record_head(&result, event);
}

enum durability run_durability(const struct run_entry *run)
{
    return is_same_text(run->risk, risk_names[RISK_CRITICAL]) ? AUDIT_SYNCED : AUDIT_BUFFERED;
}

bool await_unlocked(int fd, int64_t deadline_ms)
{
    while (flock(fd, LOCK_SH | LOCK_NB) != 0) {
        if (steady_ms() >= deadline_ms)
            return false;
        usleep(POLL_INTERVAL_US);
    }
    return true;
}

bool is_log_free(const struct state *state, struct error *err)
{
    enum { WAIT_MS = 5000 };
    AUTO_FD int lock = state_open_file(state, AUDIT_LOCK, O_RDONLY);
    return lock < 0 || await_unlocked(lock, steady_ms() + WAIT_MS) ||
           fail(err, REASON_STATE, "another process keeps the audit log locked");
}

bool run_log(const struct reaper *reaper, const struct run_entry *run, json_t *record)
{
    struct error err;
    return (is_log_free(&reaper->state, &err) &&
            audit_append(&reaper->state, &record, 1, run_durability(run), &err)) ||
           report(reaper, thing_of_run(run, "record", doc_text(record, "event")), OUTCOME_FAILED,
                  err.message);
}

bool is_cgroup(const struct run_resource *resource)
{
    return strcmp(resource->kind, "cgroup") == 0;
}

bool run_is_in_cluster(const struct run_entry *run)
{
    for (size_t i = 0; i < run->resources.count; i++)
        if (!is_cgroup(&run->resources.items[i]))
            return true;
    return false;
}
