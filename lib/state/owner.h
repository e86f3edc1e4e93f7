/* Root looks after another user's state directory by becoming that user. The directory's records
 * name commands, files and processes, and none of them may be acted on with more rights than the
 * user who could have written them has. */
#pragma once

#include <sys/types.h>

#include "core/base/error.h"
#include "core/base/pool.h"
#include "state/state.h"

/* Call it before owner_open_state, and before there are threads. `*path` is the directory, or NULL
 * for the one that the environment names. It does nothing unless root names another user's
 * directory.
 *
 * Then the process becomes that user for good, with the user's groups and no capability. It loses
 * its environment, its keyring and the descriptors above 2 that it inherited (those that are not
 * close-on-exec), and neither its commands nor the files that it loads get the terminal. It moves
 * to "/", so `*path` becomes absolute, and other paths must have gone through owner_absolute_path.
 * To serve several owners, fork a process for each. After a failure the process must only exit. */
MUST_USE bool owner_become(struct pool *pool, const char **path, struct error *err);

/* As state_open_existing. For root it checks the path again, for the directory that it has opened,
 * since a link may have been put there after owner_become looked. */
MUST_USE bool owner_open_state(struct pool *pool, const char *path, struct state *out,
                               struct error *err);

/* Whether owner_become has changed the user. */
bool owner_has_become(void);

/* `path` from the current directory. NULL stays NULL. */
const char *owner_absolute_path(struct pool *pool, const char *path);

/* Who started this tool, for an audit record: root, also after owner_become. */
uid_t owner_caller_uid(void);
/* The name of a user, or the number if there is none. */
const char *owner_user_name(struct pool *pool, uid_t uid);
