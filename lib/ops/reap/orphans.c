/* Runs whose runner is gone: undo what they made, log how they ended, close their records. Each
 * step can be done again, so a reaper may die anywhere too. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "core/base/tool_name.h"
#include "ops/reap/pass.h"

/* The runner's own verdict, if it got as far as noting one. */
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
    }
    put_text(gone, "message", "its runner left it behind");
    return is_log_free(run->record.state, err) &&
           audit_append(run->record.state, &gone, 1, AUDIT_BUFFERED, err);
}

static void close_run(const struct reaper *reaper, struct run_entry *run, const char *leftover)
{
    const struct reaped thing = thing_of_run(run, "run", run->key);
    struct error err;
    if (reaper->options.is_dry_run) {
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
        if (errno == EAGAIN && reaper->options.cancel_id) /* silence would say that it is over */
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
    if (reaper->options.cancel_id && orphans.count == 0)
        return;
    const struct survey survey = cluster_reap(reaper, &orphans);
    for (size_t i = 0; i < waiting.count; i++) {
        AUTO_POOL struct pool pool = {0};
        AUTO_RUN struct run_entry run = waiting.items[i];
        struct error err;
        if (adopt(reaper, &pool, &run))
            close_run(reaper, &run, survey_clears(&survey, &run, &err) ? NULL : err.message);
    }
}
