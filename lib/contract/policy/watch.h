/* The policy of a long-lived tool, which follows its file. Each version lasts for as long as a pool
 * holds it, so what began under one can end under it. Any thread may call. */
#pragma once

#include "contract/policy/policy.h"

struct policy_watch;

/* What became of a change to the file. */
struct policy_change {
    const char *path;
    const struct policy *policy; /* now in force */
    const struct error *failure; /* NULL: it is the file's */
    struct sha256 file_sha256;   /* of a file that was read and did not load; else empty */
};

/* Each may be NULL. Neither may call on the watch. */
struct policy_hooks {
    /* Adds the command line's part to each version. */
    bool (*amend)(void *context, struct pool *pool, struct policy *policy, struct error *err);
    /* Before anything gets the new version. */
    void (*tell)(void *context, const struct policy_change *change);
    void *context;
};

/* Loads as policy_load does. It is kept in `pool`; NULL on failure. */
struct policy_watch *policy_watch_open(struct pool *pool, const char *path,
                                       struct policy_hooks hooks, struct error *err);
/* The same for what another process has loaded from `path`, which may be NULL. */
struct policy_watch *policy_watch_inherit(struct pool *pool, const char *path, struct bytes source,
                                          const char *dir, struct error *err);

/* The version in force, held in `pool`, without a look at the file. */
const struct policy *policy_watch_last(struct policy_watch *watch, struct pool *pool);
/* The same after a look. If the file has just changed, it waits a moment to see that it stays so,
 * and what comes after an edit is therefore judged by it. */
const struct policy *policy_watch_get(struct policy_watch *watch, struct pool *pool);
/* Whether that call would now give another version than `policy`'s. `watch` may be NULL. */
bool policy_watch_has_newer(struct policy_watch *watch, const struct policy *policy);
/* Whether that was one of its own recent versions, and was replaced at that Unix time or later. */
bool policy_watch_has_replaced(struct policy_watch *watch, const struct policy_stamp *stamp,
                               int64_t since_ms);

/* Looks without waiting. Returns when to look again, or INT64_MAX if no change is under way. */
int64_t policy_watch_look(struct policy_watch *watch);
/* Whether the last look found a change that is not yet judged. */
bool policy_watch_is_changing(struct policy_watch *watch);
/* Has an inotify instance report most changes to the file that is now there. */
void policy_watch_notify(const struct policy_watch *watch, int inotify);

/* Keeps the policy's version until `pool` is freed. Returns `policy`. */
const struct policy *policy_hold(struct pool *pool, const struct policy *policy);
