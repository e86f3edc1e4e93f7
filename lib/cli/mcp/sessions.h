/* The sessions of one server. A client knows them only by handles that this server made, and never
 * by their names, so it cannot reach any other session. */
#pragma once

#include "cli/mcp/cleanup.h"

struct mcp_session {
    bool is_open;
    bool is_temporary;
    char name[132];
    char handle[40]; /* empty for the default session */
    struct mcp_cleanup cleanup;

    bool is_set_up;
    bool may_preload;   /* nothing has run in it that an import could disturb */
    bool has_files;     /* a step was stored */
    bool has_variables; /* or processes, of the client's */
    struct buf notice;  /* for the next result that the client gets */
    struct pool pool;
    struct strings host_warnings;
};

struct mcp_sessions {
    const struct mcp_settings *settings;
    struct mcp_session *items; /* `max_sessions` of them, the default one first */
};

MUST_USE bool mcp_sessions_init(struct pool *pool, const struct mcp_settings *settings,
                                struct mcp_sessions *out, struct error *err);
/* Deletes the temporary ones, and says whether all of them are gone. */
MUST_USE bool mcp_sessions_close(struct mcp_sessions *sessions);

/* Each returns NULL on failure. A NULL handle is the default session's. */
struct mcp_session *mcp_sessions_find(const struct mcp_sessions *sessions, const char *handle,
                                      struct error *err);
struct mcp_session *mcp_sessions_open(const struct mcp_sessions *sessions, struct error *err);

/* Before each step, so that a temporary session cannot outlast the server. */
MUST_USE bool mcp_session_guard(const struct mcp_sessions *sessions, struct mcp_session *session,
                                struct error *err);
/* Takes note of what a step's result says of its session, and takes out of it the warnings that a
 * model need not read. */
void mcp_session_observe(struct mcp_session *session, json_t *result);

/* Call the second once the cleanup's socket is readable. The default session then starts again. */
MUST_USE bool mcp_session_begin_reset(const struct mcp_sessions *sessions,
                                      struct mcp_session *session, struct error *err);
MUST_USE bool mcp_session_end_reset(struct mcp_session *session, struct error *err);
