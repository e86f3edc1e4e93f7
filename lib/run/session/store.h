/* The session store: where sessions are in a state directory, and who may touch one. A session's
 * key is made of the hashes of its tenant and its name. */
#pragma once

#include "run/session/stored.h"
#include "state/run_record.h"

enum session_file {
    /* sessions/KEY.lock is locked by whoever uses or removes the session. While a step runs it is
       dirty: it holds that step's metadata. Dirty and not locked means that a runner died. */
    SESSION_LOCK,
    SESSION_STORED, /* sessions/KEY.stored: the last good state, as stored.h has it */
    SESSION_STAGED, /* sessions/KEY.draft: one that is written afresh, until it is whole */
    /* expired-sessions/KEY holds the time of the expiry for which sbx-reap removed the session, so
     * that the next step can say why it starts empty. */
    SESSION_TOMBSTONE,
};

struct session {
    const struct state *state;
    struct run_key key;
    int lock; /* -1 unless it is held */
};

struct session session_named(const struct state *state, const char *tenant_id, const char *name);

struct sessions {
    struct session *items;
    size_t count;
};

/* A `tenant_id` or `name` that is NULL matches any. */
MUST_USE bool sessions_list(struct pool *pool, const struct state *state, const char *tenant_id,
                            const char *name, struct sessions *out, struct error *err);

/* What can be seen of a session with or without its lock. */
struct session_view {
    bool is_in_use; /* by a step other than the viewer's */
    bool is_dirty;  /* a step began, and has not said that it ended */
    bool is_stored;
    struct error damage;          /* why what is stored cannot be read; REASON_NONE if it can */
    struct session_metadata step; /* if it is dirty, and that can be read */
    struct session_metadata meta; /* if it is stored, and can be read */
    struct stored_parts parts;
};

MUST_USE bool session_view(struct pool *pool, const struct session *session,
                           struct session_view *out, struct error *err);
/* The stored metadata, with as much as is known of the step that is under way or was cut short. */
struct session_metadata session_view_metadata(const struct session_view *view);

enum session_user { USER_REAPER = 1, USER_STEP };

/* A place in the line of steps that wait for a session. Start it as {-1}. */
struct session_ticket {
    int fd;
    int64_t number;
    int64_t free_since_ms; /* since when it has seen the lock free, or 0 */
};

/* Both are false with errno: EAGAIN if another has the session. The first is for a step, which
 * calls it until it is its turn. The second is for a reaper, and waits a little for another. */
MUST_USE bool session_lock_in_turn(struct session *session, struct session_ticket *ticket);
MUST_USE bool session_lock_to_reap(struct session *session);
void session_ticket_drop(struct session_ticket *ticket);
/* Keeps the lock's file for as long as it is dirty, a step waits, or anything is stored. */
void session_unlock(struct session *session);

/* When the session expired, or 0 if it has no tombstone. */
int64_t tombstone_read(const struct session *session);
/* Removes those that are too old or too many, the oldest first. False with errno. */
MUST_USE bool tombstones_prune(const struct state *state);

/* The rest need the lock, and fail with errno. */
MUST_USE bool session_mark_dirty(const struct session *session,
                                 const struct session_metadata *step);
MUST_USE bool session_mark_clean(const struct session *session);
int session_create(const struct session *session, enum session_file file);
/* To write in place. */
int session_open_stored(const struct session *session);
MUST_USE bool session_remove(const struct session *session, enum session_file file);
MUST_USE bool session_commit_staged(const struct session *session);
MUST_USE bool tombstone_write(const struct session *session, int64_t expires_at_ms);
