/* Remembers the sessions that sbx-reap removed because they had expired, so that the next step can
 * say why it starts empty. Each is a file in expired-sessions/, named by its key, that holds the
 * time of the expiry. */
#pragma once

#include "run/session/store.h"

enum { EXPIRED_KEPT_DAYS = 30, EXPIRED_KEPT_MAX = 10000 };

/* These two need the session's lock, and fail with errno. */
MUST_USE bool expired_remember(const struct session *session, int64_t expires_at_ms);
MUST_USE bool expired_forget(const struct session *session);

/* When it expired, or 0 if that is not remembered. */
int64_t expired_at_ms(const struct session *session);

/* Forgets those past either bound, the oldest first. False with errno. */
MUST_USE bool expired_prune(const struct state *state);
