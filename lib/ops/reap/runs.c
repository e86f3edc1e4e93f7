/* Ends orphans in their runner's place. Each step can be done again, so a reaper may die anywhere
 * too. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "contract/result/result.h"
#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/base/tool_name.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"
#include "ops/reap/pass.h"
#include "state/run_end.h"

struct reaped thing_of_run(const struct run_entry *run, const char *thing, const char *name)
{
    return (struct reaped){thing, name, run->is_live ? DUE_CANCELLED : DUE_ORPHANED,
                           run->execution_id, run->tenant_id};
}

/* Reapers keep each other off an orphan with a lock of another sort, so that none passes for a
 * runner. */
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

static void run_release(struct run_entry *run)
{
    fd_close(&run->record.fd);
}
#define AUTO_RUN CLEANUP(run_release)

static struct result run_result(const struct run_entry *run)
{
    struct result result = result_new((struct identity){
        run->execution_id, run->tenant_id, run->subject, run->trace_id, run->traceparent});
    result.contract_digest = run->contract_digest;
    return result;
}

json_t *run_audit_record(const struct run_entry *run, const char *event)
{
    const struct result result = run_result(run);
    return result_record_head(&result, event);
}

static enum durability run_durability(const struct run_entry *run)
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

/* A runner that was stopped as it wrote keeps the lock, and must hold up no teardown. */
static bool is_log_free(const struct state *state, struct error *err)
{
    enum { WAIT_MS = 5000 };
    AUTO_FD int lock = state_open_file(state, AUDIT_LOCK, O_RDONLY);
    return lock < 0 || await_unlocked(lock, steady_ms() + WAIT_MS) ||
           fail(err, REASON_STATE, "another process keeps the audit log locked");
}

bool log_append(const struct state *state, json_t *record, enum durability durability,
                struct error *err)
{
    return is_log_free(state, err) && audit_append(state, &record, 1, durability, err);
}

bool run_log(const struct reaper *reaper, const struct run_entry *run, json_t *record)
{
    struct error err;
    return log_append(&reaper->state, record, run_durability(run), &err) ||
           report(reaper, thing_of_run(run, "record", doc_text(record, "event")), OUTCOME_FAILED,
                  err.message);
}

bool run_log_and_mark(const struct reaper *reaper, const struct run_entry *run, json_t *record)
{
    struct error err;
    bool ok = is_log_free(&reaper->state, &err);
    if (ok) {
        CLEANUP(audit_writer_close) struct audit_writer writer;
        ok = audit_prepare(&reaper->state, &record, 1, &writer, &err);
        (void)!cancel_mark(run->record.fd);
        ok = ok && audit_commit(&writer, run_durability(run), &err);
    }
    return ok || report(reaper, thing_of_run(run, "record", "cancel"), OUTCOME_FAILED, err.message);
}

bool run_is_in_cluster(const struct run_entry *run)
{
    for (size_t i = 0; i < run->resources.count; i++)
        if (!is_cgroup(&run->resources.items[i]))
            return true;
    return false;
}

/* The runner's own verdict, if it got as far as saving one. */
static json_t *terminal_record(const struct run_entry *run)
{
    if (run->end) {
        json_t *record = json_deep_copy(run->end);
        json_object_del(record, "hash");
        put_text(record, "tool", tool_name());
        return record;
    }
    struct result result = run_result(run);
    error_set(&result.ending, REASON_RUNNER_LOST, "%s",
              run->active_at_ms ? "the runner left no word of how the run ended"
                                : "the runner ended while the run waited for its turn");
    return result_record(&result, "end");
}

/* A clean-up that stays pending is logged once, with the end. */
static bool log_ending(const struct run_entry *run, const char *leftover, struct error *err)
{
    bool is_logged;
    if (!is_log_free(run->record.state, err) || !run_end_is_logged(run, &is_logged, err))
        return false;
    json_auto_t *cleanup = run_audit_record(run, "cleanup");
    put_text(cleanup, "cleanup", leftover ? "pending" : "complete");
    if (leftover)
        put_text(cleanup, "message", leftover);
    if (is_logged)
        return leftover || audit_append(run->record.state, &cleanup, 1, run_durability(run), err);
    json_auto_t *end = terminal_record(run);
    return run_end_log(&run->record, (json_t *const[]){end, cleanup}, 2, run_durability(run), err);
}

/* No run began, so none has an end to log. */
static bool log_warm_gone(const struct run_entry *run, struct error *err)
{
    json_auto_t *gone = run_audit_record(run, "destroyed");
    for (size_t i = 0; i < run->resources.count; i++) {
        char namespace[64];
        char name[64];
        const char *path = strstr(run->resources.items[i].path, "/namespaces/");
        if (path && sscanf(path, "/namespaces/%63[^/]/pods/%63s", namespace, name) == 2)
            put(gone, "pod", json_sprintf("%s/%s", namespace, name));
        if (is_cgroup(&run->resources.items[i])) /* it has the sandbox's name */
            put_text(gone, "sandbox", path_basename(run->resources.items[i].path));
    }
    put_text(gone, "message", "its runner left it behind");
    return log_append(run->record.state, gone, AUDIT_BUFFERED, err);
}

static void close_run(const struct reaper *reaper, struct run_entry *run, const char *leftover)
{
    const struct reaped thing = thing_of_run(run, "run", run->key);
    struct error err;
    if (reaper->is_dry_run) {
        report(reaper, thing, OUTCOME_DUE, NULL);
        return;
    }
    /* A record that says so has only to leave runs/. */
    if (strcmp(run->state, "destroyed") != 0 &&
        !(run->is_warm ? leftover || log_warm_gone(run, &err) : log_ending(run, leftover, &err)))
        leftover = err.message;
    if (!leftover)
        run_record_close(&run->record, NOTHING_LEFT);
    report(reaper, thing, leftover ? OUTCOME_FAILED : OUTCOME_GONE, leftover);
}

/* False also where there is nothing to do: another reaper has it, or it is closed by now. */
static bool adopt(const struct reaper *reaper, struct pool *pool, struct run_entry *run)
{
    const struct reaped thing = {"run", run->key};
    if (!run_open(pool, run)) {
        if (errno == EAGAIN && is_cancelling(reaper)) /* silence would say that it is over */
            report(reaper, thing, OUTCOME_ASKED, "another sbx-reap is still cleaning it up");
        else if (errno != ENOENT && errno != EAGAIN)
            report(reaper, thing, OUTCOME_FAILED, strerror(errno));
        return false;
    }
    if (!run->is_live && !run->execution_id)
        return report(reaper, thing, OUTCOME_FAILED,
                      "its record is damaged; see to what it names, then delete it from runs/");
    return !run->is_live;
}

/* Returns whether it is left until the cluster has been swept. */
static bool reap_here(struct reaper *reaper, const struct run_entry *listed)
{
    AUTO_POOL struct pool pool = {0};
    AUTO_RUN struct run_entry run = *listed;
    if (!adopt(reaper, &pool, &run))
        return false;
    const char *leftover = leases_reap(reaper, &run) ? NULL : "a credential is not revoked";
    if (!cgroups_reap(reaper, &run))
        leftover = "a cgroup is left";
    if (!leftover && run_is_in_cluster(&run))
        return true;
    close_run(reaper, &run, leftover);
    return false;
}

bool runs_select(struct reaper *reaper, struct run_entries *runs, struct error *err)
{
    struct run_entries all;
    *runs = (struct run_entries){0};
    if (!run_list(reaper->pool, &reaper->state, &all, err))
        return false;
    for (size_t i = 0; i < all.count; i++)
        if (is_selected(reaper, all.items[i].tenant_id, all.items[i].execution_id))
            POOL_PUSH(reaper->pool, runs, all.items[i]);
    return true;
}

/* What is local comes first, so that a silent cluster delays no revocation. */
void orphans_reap(struct reaper *reaper, const struct run_entries *runs)
{
    struct run_entries orphans = {0};
    struct run_entries waiting = {0};
    for (size_t i = 0; i < runs->count; i++) {
        if (runs->items[i].is_live)
            continue;
        POOL_PUSH(reaper->pool, &orphans, runs->items[i]);
        if (reap_here(reaper, &runs->items[i]))
            POOL_PUSH(reaper->pool, &waiting, runs->items[i]);
    }
    if (is_cancelling(reaper) && orphans.count == 0)
        return;
    const struct cluster_snapshot snapshot = cluster_reap(reaper, &orphans);
    for (size_t i = 0; i < waiting.count; i++) {
        AUTO_POOL struct pool pool = {0};
        AUTO_RUN struct run_entry run = waiting.items[i];
        struct error err;
        if (adopt(reaper, &pool, &run))
            close_run(reaper, &run,
                      snapshot_shows_gone(&snapshot, &run, &err) ? NULL : err.message);
    }
}
