/* The state directory. sbx(7) describes what is in it. */
#pragma once

#include "core/base/error.h"
#include "core/base/pool.h"

#define STATE_IDENTITY "state.json"
enum { STATE_VERSION = 1 };

struct state {
    int fd;
    const char *path;
    const char *id;
};

/* `path`, or with NULL the directory that the environment names. NULL if it names none. */
const char *state_path_or_default(struct pool *pool, const char *path);
/* Opens `path`, or with NULL the directory that the environment names, making it if need be.
 * The descriptor belongs to the pool. */
MUST_USE bool state_open(struct pool *pool, const char *path, struct state *out, struct error *err);
/* The same for a tool that only looks after a directory: one that is named must be there, since a
 * mistyped one, made afresh, would seem in order. */
MUST_USE bool state_open_existing(struct pool *pool, const char *path, struct state *out,
                                  struct error *err);
/* Opens a directory that may be another user's, only to read what its modes allow. */
MUST_USE bool state_open_foreign(struct pool *pool, const char *path, struct state *out,
                                 struct error *err);

bool state_id_is_valid(const char *id);

/* Opens or makes a private file in the directory, and the subdirectory that it is in. -1 with
 * errno. */
int state_open_file(const struct state *state, const char *name, int flags);
/* Through no link, and without waiting on a FIFO. -1 with errno. */
int state_open_to_read(const struct state *state, const char *name);
/* Whether `name` is still the file that is open at `fd`. False with errno: ENOENT if it is not. */
bool state_is_file(const struct state *state, const char *name, int fd);
/* Gives the file `name` the second name `alias`. */
MUST_USE bool state_link(const struct state *state, const char *name, const char *alias);
