/* A session is live while a holder listens at live/KEY in the state directory. Only one who has the
 * session's lock makes that socket, speaks to the holder or ends it. */
#pragma once

#include "run/session/store.h"

/* A packet of this one byte ends a holder, of whatever build. */
enum { LIVE_END_REQUEST = 'E' };

/* Each returns a socket for packets that does not block, or -1 with errno. The first takes the
 * place of one that a dead holder left. */
int session_listen(const struct session *session);
int session_connect(const struct session *session);
/* For a holder, which still listens. */
void session_unlisten(const struct session *session);

bool session_is_live(const struct session *session);
/* Of that tenant, or with NULL of all. */
struct sessions sessions_with_socket(struct pool *pool, const struct state *state,
                                     const char *tenant_id);

/* Returns once the holder has gone, if there is one, and removes its socket. One that takes longer
 * than `wait_ms` is killed, and sbx-reap then removes what it leaves. False with errno. */
MUST_USE bool session_end_live(const struct session *session, int wait_ms);
enum { LIVE_END_WAIT_MS = 20000 }; /* enough to delete a pod */
