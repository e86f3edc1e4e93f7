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

static void forget(struct mcp_session *session)
{
    buf_free(&session->notice);
    pool_free(&session->pool);
    session->host_warnings = (struct strings){0};
    session->is_set_up = session->has_files = session->has_variables = false;
}

bool mcp_sessions_close(struct mcp_sessions *sessions)
{
    const size_t count = (size_t)sessions->settings->max_sessions;
    bool are_gone = true;
    for (size_t i = 0; i < count; i++)
        mcp_cleanup_trigger(&sessions->items[i].cleanup);
    for (size_t i = 0; i < count; i++) {
        are_gone &= mcp_cleanup_finish(&sessions->items[i].cleanup);
        forget(&sessions->items[i]);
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

/* The runner's warning about new variables, which may have been only those of our own steps. */
static const char *take_cause(struct pool *pool, json_t *warnings)
{
    static const char mark[] = "its variables are new, because ";
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const char *found = strstr(json_string_value(json_array_get(warnings, i)) ?: "", mark);
        if (found) {
            const char *cause = pool_printf(pool, ", because %s", found + strlen(mark));
            json_array_remove(warnings, i);
            return cause;
        }
    }
    return "";
}

/* What the first step is warned of is about the host, and every later step would repeat it. */
static void take_host_warnings(struct mcp_session *session, json_t *warnings)
{
    for (size_t i = json_array_size(warnings); i-- > 0;) {
        const char *warning = json_string_value(json_array_get(warnings, i)) ?: "";
        if (!session->is_set_up && !strings_have(&session->host_warnings, warning)) {
            strings_add(&session->pool, &session->host_warnings,
                        pool_strdup(&session->pool, warning));
            tool_say("%s", warning);
        }
        if (strings_have(&session->host_warnings, warning))
            json_array_remove(warnings, i);
    }
}

void mcp_session_observe(struct mcp_session *session, json_t *result)
{
    AUTO_POOL struct pool pool = {0};
    const json_t *state = json_object_get(result, "session");
    const char *variables = doc_text(state, "variables");
    if (!variables) /* nothing ran */
        return;
    const char *cause = take_cause(&pool, json_object_get(result, "warnings"));
    take_host_warnings(session, json_object_get(result, "warnings"));
    const bool is_resumed = json_is_true(json_object_get(state, "resumed"));
    const bool are_kept = strcmp(variables, "kept") == 0;
    if (!session->is_set_up && !session->is_temporary && is_resumed) {
        session->has_variables = true; /* from an earlier server, or from other tools */
        session->may_preload &= !are_kept;
    }
    if (session->has_files && !is_resumed) {
        buf_free(&session->notice);
        buf_add_text(&session->notice, "The session had expired or been deleted before this call, "
                                       "with the variables and the files of earlier calls.");
        session->is_set_up = false;
    } else if (session->has_variables && !are_kept && session->notice.len == 0) {
        buf_printf(&session->notice,
                   "The variables of earlier calls were lost before this call%s. Define them "
                   "again. Saved files are still there.",
                   cause);
    }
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
    forget(session);
    session->is_open = !*session->handle;
    session->may_preload = true;
    return true;
}
