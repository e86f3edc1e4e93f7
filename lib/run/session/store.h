/* The session store: where sessions are in a state directory, and who may touch one. Each has up
 * to three files in sessions/, named by a key that is made of the hashes of its tenant and its
 * name:
 *
 *   KEY.lock    locked by whoever uses or removes it. A step also writes there who it is, and wipes
 *               that when it ends, so text without a lock means that a runner died.
 *   KEY.stored  the last good state, as stored.h has it
 *   KEY.draft   the next one, until it is whole */
#pragma once

#include "run/session/stored.h"
#include "state/run_record.h"

struct session {
    const struct state *state;
    struct run_key key;
    int lock; /* -1 unless it is held */
};

struct session session_named(const struct state *state, const char *tenant_id, const char *name);
bool session_is_tenants(const struct session *session, const char *tenant_id);
bool session_has_name(const struct session *session, const char *name);

struct sessions {
    struct session *items;
    size_t count;
};

MUST_USE bool sessions_list(struct pool *pool, const struct state *state, struct sessions *out,
                            struct error *err);

/* What can be seen of a session with or without its lock. */
struct session_view {
    bool is_in_use; /* by a step other than the viewer's */
    bool is_dirty;  /* a step began, and has not said that it ended */
    bool is_stored;
    struct error damage;          /* why what is stored cannot be read; REASON_NONE if it can */
    struct session_metadata step; /* if one is noted, and the note can be read */
    struct session_metadata meta; /* if they are stored, and can be read */
    struct stored_parts parts;
};

MUST_USE bool session_view(struct pool *pool, const struct session *session,
                           struct session_view *out, struct error *err);
/* The stored facts, with as much as is known of the step that is under way or was cut short. */
struct session_metadata session_view_metadata(const struct session_view *view);

enum session_user { USER_REAPER = 1, USER_STEP };

/* Waits a little for a reaper, and never for a step. False with errno: EAGAIN if it is held. */
MUST_USE bool session_lock(struct session *session, enum session_user user);
/* Keeps the lock's file for as long as anything is stored or noted. */
void session_unlock(struct session *session);

/* The rest need the lock, and fail with errno. */
MUST_USE bool session_mark_dirty(const struct session *session,
                                 const struct session_metadata *step);
MUST_USE bool session_mark_clean(const struct session *session);
int session_open_staged(const struct session *session);
MUST_USE bool session_commit_staged(const struct session *session);
MUST_USE bool session_drop_staged(const struct session *session);
MUST_USE bool session_drop_stored(const struct session *session);
