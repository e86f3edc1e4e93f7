#include "cli/attach/target.h"

#include <errno.h>
#include <string.h>

#include "cli/tool.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/os/cancel.h"
#include "run/session/store.h"

static bool is_meant(const struct target *target, const struct run_entry *run)
{
    return (!target->tenant_id || is_same_text(run->tenant_id, target->tenant_id)) &&
           (target->session ? run->is_live && is_same_text(run->session, target->session)
                            : is_same_text(run->execution_id, target->execution_id));
}

static bool refuse_absent(struct pool *pool, const struct state *state, const struct target *target,
                          struct error *err)
{
    struct sessions stored;
    if (!target->session &&
        sessions_list(pool, state, target->tenant_id, target->execution_id, &stored, err) &&
        stored.count > 0)
        return fail(err, REASON_BAD_INPUT, "%.256s is a session; name it with --session",
                    target->execution_id);
    if (!target->session)
        return fail(err, REASON_BAD_INPUT,
                    "%s has no active run %.256s: it has ended, has yet to reach a runner, or is "
                    "in another state directory; "
                    "see sbx-audit --active",
                    state->path, target->execution_id);
    if (!sessions_list(pool, state, target->tenant_id, target->session, &stored, err))
        return false;
    if (stored.count == 0)
        return fail(err, REASON_BAD_INPUT, "%s has no session %.256s; see sbx-audit --sessions",
                    state->path, target->session);
    return fail(err, REASON_SESSION,
                "session %.256s has no live sandbox now; a step with --live makes one",
                target->session);
}

bool target_find(struct pool *pool, const struct state *state, const struct target *target,
                 struct run_entry *out, struct error *err)
{
    struct run_entries runs;
    const struct run_entry *found = NULL;
    const char *name = target->session ?: target->execution_id;
    if (!run_list(pool, state, &runs, err))
        return false;
    /* Of several with one id, the newest that is live. */
    for (size_t i = 0; i < runs.count; i++) {
        const struct run_entry *run = &runs.items[i];
        if (!is_meant(target, run))
            continue;
        if (found && !is_same_text(found->tenant_id, run->tenant_id))
            return fail(err, REASON_BAD_INPUT,
                        "several tenants have a %s %.256s; name one with --tenant",
                        target->session ? "session" : "run", name);
        found = !found || run->is_live ? run : found;
    }
    if (!found)
        return refuse_absent(pool, state, target, err);
    if (!found->is_live)
        return fail(err, REASON_RUNNER_LOST,
                    "%.256s has ended, and only what sbx-reap has yet to remove is left", name);
    if (found->is_warm && !found->session)
        return fail(err, REASON_BAD_INPUT, "%.256s is a sandbox in which nothing runs yet", name);
    *out = *found;
    return true;
}

static bool is_still_live(const struct run_entry *run)
{
    AUTO_POOL struct pool pool = {0};
    struct run_entry now;
    return run_entry_find(&pool, run->record.state, "runs", run->key, &now) && now.is_live;
}

int target_connect(const struct run_entry *run, struct error *err)
{
    enum { LOOK_MS = 100, NOTICE_MS = 3000 };
    CLEANUP(attach_unlisten) struct attach_listener listener;
    if (!attach_listen(run, &listener, err))
        return -1;
    int64_t notice_ms = steady_ms() + NOTICE_MS;
    /* It looks once more after the run's end, for a runner that connected just before. */
    for (bool is_live = true; is_live && !cancel_cause();) {
        is_live = is_still_live(run);
        /* Whoever came may have been the runner, which has then removed the socket. */
        if (cancel_poll(&(struct pollfd){listener.fd, POLLIN}, 1, is_live ? LOOK_MS : 0))
            return attach_accept(&listener, &run->record);
        if (steady_ms() >= notice_ms) {
            tool_say("waiting for %s, which is queued or starting, or whose runner is stopped",
                     run->execution_id);
            notice_ms = INT64_MAX;
        }
    }
    return -1;
}
