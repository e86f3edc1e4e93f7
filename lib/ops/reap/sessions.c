/* Sessions that have expired, whose step was cut short, or that the operator no longer wants. */
#include <errno.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "ops/reap/pass.h"
#include "run/session/live_socket.h"

/* A step that runs past the expiry renews it. What cannot be read may be a later release's. */
static enum due_reason due_reason_of(const struct reaper *reaper, const struct session_view *view)
{
    if (reaper->session)
        return DUE_UNWANTED;
    if (view->is_in_use)
        return NOT_DUE;
    if (session_has_expired(&view->meta))
        return DUE_EXPIRED;
    return view->is_dirty || !view->is_stored ? DUE_ORPHANED : NOT_DUE;
}

static bool log_state(const struct reaper *reaper, const struct session_metadata *meta,
                      enum session_state state, struct error *err)
{
    const struct result result = result_new((struct identity){meta->execution_id, meta->tenant_id});
    json_auto_t *record = session_audit_record(&result, meta, state);
    return log_append(&reaper->state, record, AUDIT_BUFFERED, err);
}

/* If this fails, the next step that stores anything does it. */
static void drop_uncommitted(const struct session *session, const struct session_view *view)
{
    AUTO_FD int fd = view->meta.name ? session_open_stored(session) : -1;
    if (fd >= 0)
        (void)!ftruncate(fd, (off_t)view->parts.file.len);
}

/* The files go first: a full disk never blocks a teardown. */
static bool clean_up(const struct reaper *reaper, const struct session *session,
                     const struct session_view *view, const struct session_metadata *meta,
                     enum due_reason reason, struct error *err)
{
    const bool stays = reason == DUE_ORPHANED && view->is_stored;
    struct error no_tombstone = {0};
    if (!stays && !session_end_live(session, LIVE_END_WAIT_MS))
        return fail_errno(err, REASON_STATE, "cannot end its live sandbox");
    if (stays)
        drop_uncommitted(session, view);
    if (!session_remove(session, SESSION_STAGED) ||
        (!stays && !session_remove(session, SESSION_STORED)))
        return fail_errno(err, REASON_STATE, "cannot remove it");
    if (reason == DUE_EXPIRED && !tombstone_write(session, meta->expires_at_ms))
        error_set_errno(&no_tombstone, REASON_STATE,
                        "it is removed, but its next step will not know that it had expired");
    if ((view->is_stored || view->is_dirty) &&
        ((reason == DUE_EXPIRED && !log_state(reaper, meta, SESSION_EXPIRED, err)) ||
         !log_state(reaper, meta, stays ? SESSION_SUSPENDED : SESSION_DESTROYED, err)))
        return fail_in(err, "it is dealt with, but that is not in the audit log");
    if (!session_mark_clean(session))
        return fail_errno(err, REASON_STATE, "cannot remove it");
    *err = no_tombstone;
    return err->reason == REASON_NONE;
}

static void reap_session(const struct reaper *reaper, struct session *session)
{
    AUTO_POOL struct pool pool = {0};
    struct session_view view;
    struct error err;
    /* A first look without the lock, so that a step seldom has to wait for it. */
    bool ok = session_view(&pool, session, &view, &err);
    if (ok && due_reason_of(reaper, &view) && !reaper->is_dry_run) {
        if (session_lock_to_reap(session))
            ok = session_view(&pool, session, &view, &err);
        else if (errno == EAGAIN)
            view.is_in_use = true;
        else
            ok = fail_errno(&err, REASON_STATE, "cannot lock it");
    }
    const enum due_reason reason = due_reason_of(reaper, &view);
    struct session_metadata meta = session_view_metadata(&view);
    meta.name = meta.name ? meta.name : reaper->session;
    meta.tenant_id = meta.tenant_id ? meta.tenant_id : reaper->tenant_id;
    if (ok && reason && view.is_in_use)
        ok = fail(&err, REASON_SESSION, "it is in use; first cancel its step with --cancel");
    if (ok && reason && !reaper->is_dry_run)
        ok = clean_up(reaper, session, &view, &meta, reason, &err);
    session_unlock(session);
    const struct reaped thing = {reason == DUE_ORPHANED ? "session_step" : "session",
                                 meta.name ? meta.name : session->key.text, reason,
                                 meta.execution_id, meta.tenant_id};
    if (!ok)
        report(reaper, thing, OUTCOME_FAILED, err.message);
    else if (reason && (view.is_stored || view.is_dirty))
        report(reaper, thing, reaper->is_dry_run ? OUTCOME_DUE : OUTCOME_GONE, NULL);
}

/* A holder that was killed leaves its socket. Only under the lock can no new one be taking it. */
static void remove_stale_sockets(const struct reaper *reaper)
{
    const struct sessions all =
        sessions_with_socket(reaper->pool, &reaper->state, reaper->tenant_id);
    for (size_t i = 0; i < all.count; i++) {
        struct session *session = &all.items[i];
        if (!session_is_live(session) && session_lock_to_reap(session) && !session_is_live(session))
            session_unlisten(session);
        session_unlock(session);
    }
}

bool sessions_reap(const struct reaper *reaper, struct error *err)
{
    struct sessions chosen;
    if (!sessions_list(reaper->pool, &reaper->state, reaper->tenant_id, reaper->session, &chosen,
                       err))
        return false;
    if (reaper->session && chosen.count == 0)
        return fail(err, REASON_BAD_INPUT,
                    "--session: %s has no such session as %.256s; see sbx-audit --sessions",
                    reaper->state.path, reaper->session);
    if (reaper->session && chosen.count > 1)
        return fail(err, REASON_BAD_INPUT,
                    "--session: several tenants have a session %.256s; name one with --tenant",
                    reaper->session);
    for (size_t i = 0; i < chosen.count; i++)
        reap_session(reaper, &chosen.items[i]);
    if (!reaper->is_dry_run && !reaper->session)
        remove_stale_sockets(reaper);
    return reaper->is_dry_run || tombstones_prune(&reaper->state) ||
           fail_errno(err, REASON_STATE, "cannot forget the sessions that expired long ago");
}
