#include "cli/mcp/sessions.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/base/text.h"
#include "core/base/ulid.h"

static bool make_name(const char *prefix, char *name, size_t size, struct error *err)
{
    struct ulid ulid;
    if (!ulid_make(&ulid, err))
        return false;
    (void)snprintf(name, size, "%s_%s", prefix, ulid.text);
    return true;
}

bool mcp_sessions_init(struct pool *pool, const struct mcp_settings *settings,
                       struct mcp_sessions *out, struct error *err)
{
    const char *kept = settings->flags.request.session;
    struct mcp_session *first = pool_alloc(pool, (size_t)settings->max_sessions, sizeof *first);
    *out = (struct mcp_sessions){settings, first};
    *first = (struct mcp_session){.is_open = true, .is_temporary = !kept, .may_preload = true};
    if (!kept)
        return make_name("mcp", first->name, sizeof first->name, err);
    (void)snprintf(first->name, sizeof first->name, "%s", kept);
    return true;
}

bool mcp_sessions_close(struct mcp_sessions *sessions)
{
    const size_t count = (size_t)sessions->settings->max_sessions;
    bool are_gone = true;
    for (size_t i = 0; i < count; i++)
        mcp_cleanup_trigger(&sessions->items[i].cleanup);
    for (size_t i = 0; i < count; i++) {
        are_gone &= mcp_cleanup_finish(&sessions->items[i].cleanup);
        buf_free(&sessions->items[i].notice);
    }
    return are_gone;
}

struct mcp_session *mcp_sessions_find(const struct mcp_sessions *sessions, const char *handle,
                                      struct error *err)
{
    for (int64_t i = 0; i < sessions->settings->max_sessions; i++)
        if (sessions->items[i].is_open && strcmp(sessions->items[i].handle, handle ?: "") == 0)
            return &sessions->items[i];
    error_set(err, REASON_BAD_INPUT,
              "session: \"%.60s\" is not a handle from this server, or its session has ended; "
              "leave it out to use the default session",
              handle ?: "");
    return NULL;
}

struct mcp_session *mcp_sessions_open(const struct mcp_sessions *sessions, struct error *err)
{
    for (int64_t i = 0; i < sessions->settings->max_sessions; i++) {
        struct mcp_session *session = &sessions->items[i];
        if (session->is_open)
            continue;
        *session = (struct mcp_session){.is_temporary = true, .may_preload = true};
        session->is_open = make_name("mcp", session->name, sizeof session->name, err) &&
                           make_name("sandbox", session->handle, sizeof session->handle, err);
        return session->is_open ? session : NULL;
    }
    error_set(err, REASON_POLICY,
              "new_session: the operator allows %" PRId64 " sessions at once (sbx-mcp "
              "--max-sessions); end one of yours with reset, or use the default session",
              sessions->settings->max_sessions);
    return NULL;
}

bool mcp_session_guard(const struct mcp_sessions *sessions, struct mcp_session *session,
                       struct error *err)
{
    return !session->is_temporary || session->cleanup.pid ||
           mcp_cleanup_start(sessions->settings, session->name, &session->cleanup, err);
}

void mcp_session_observe(struct mcp_session *session, const json_t *result)
{
    const json_t *state = json_object_get(result, "session");
    const char *variables = doc_text(state, "variables");
    if (!variables) /* nothing ran */
        return;
    const bool is_resumed = json_is_true(json_object_get(state, "resumed"));
    const bool are_kept = strcmp(variables, "kept") == 0;
    if (!session->is_set_up && !session->is_temporary && is_resumed) {
        session->has_variables = true; /* from an earlier server, or from other tools */
        session->may_preload &= !are_kept;
    }
    const bool has_lost_files = session->has_files && !is_resumed;
    if (has_lost_files || (session->has_variables && !are_kept)) {
        buf_free(&session->notice);
        buf_add_text(
            &session->notice,
            has_lost_files
                ? "The variables and the files of earlier calls were gone before this call."
                : "The variables of earlier calls were lost before this call, so define "
                  "them again. Saved files are still there.");
        if (is_same_text(doc_text(result, "reason"), reason_name(REASON_EXITED)))
            buf_printf(&session->notice, " (%s)", doc_text(result, "message") ?: "");
    }
    session->is_set_up &= !has_lost_files;
    session->has_files = is_resumed || json_is_true(json_object_get(state, "saved"));
}

bool mcp_session_begin_reset(const struct mcp_sessions *sessions, struct mcp_session *session,
                             struct error *err)
{
    if (!session->cleanup.pid &&
        !mcp_cleanup_start(sessions->settings, session->name, &session->cleanup, err))
        return false;
    mcp_cleanup_trigger(&session->cleanup);
    return true;
}

bool mcp_session_end_reset(struct mcp_session *session, struct error *err)
{
    if (!mcp_cleanup_finish(&session->cleanup))
        return fail(err, REASON_STATE,
                    "the session could not be deleted; the server's standard error says why");
    buf_free(&session->notice);
    session->is_open = !*session->handle;
    session->is_set_up = session->has_files = session->has_variables = false;
    session->may_preload = true;
    return true;
}
