/* Private to the holder's files: all that it holds. */
#pragma once

#include "contract/policy/watch.h"
#include "run/attach/server.h"
#include "run/live/holder_message.h"
#include "run/pool/warm_sandbox.h"
#include "run/session/store.h"

/* A step, as its back end sees it. */
struct held_step {
    struct pool pool;
    struct authority authority;
    struct result result;
    struct job job;
    int64_t deadline_ms; /* for a runner that has failed to keep the time */
    int64_t told_cpu_ms;
    bool is_running;
};

struct holder {
    struct pool *pool;
    struct policy_watch *watch;
    const struct policy *policy; /* that its sandbox was made under */
    struct pool later_policies;  /* holds the step server's, which follows the file */
    struct state state;
    struct session session;
    const char *session_name;
    struct warm_pool_options owner;
    struct warm_sandbox *owned; /* the sandbox, with its record; NULL if there is none */
    struct sha256 kind;         /* as runners work it out */
    const char *authority;      /* the CA of its proxies, or NULL */

    struct job server; /* the sandbox's one job */
    struct result server_result;
    struct error cleanup_err;
    int server_pipes[3];
    int64_t next_ms; /* when the back end wants to be asked again */
    bool is_dead;    /* no process is in the sandbox */

    int runner; /* the one that it is serving, or -1 */
    struct held_step step;
    bool is_lent; /* a runner may have written to the step server, and has not released it */
    char *stored; /* the step whose files the workspace matches; NULL before the first */
    int64_t idle_since_ms;
    int64_t idle_until_ms;
    struct attach_server attach; /* between steps; during one, its runner has the credentials */
    struct error farewell;       /* why it ends; REASON_NONE until then */
};

/* holder_sandbox.c. Where the first fails, `farewell` says why. */
MUST_USE bool holder_create_sandbox(struct holder *holder, const struct holder_message *setup);
/* Takes the back end's news. True if the sandbox has just ended. */
bool holder_observe(struct holder *holder);
/* Kills all that runs in it, and leaves the workspace. */
void holder_kill_sandbox(struct holder *holder);
/* The ending of the step, or between steps that of the step server. */
struct error *holder_ending(struct holder *holder);

/* holder_steps.c: answers one request of the runner. */
void holder_answer(struct holder *holder, struct pool *pool, const struct holder_message *request);
void holder_tell(const struct holder *holder, const struct holder_message *message);
/* For `attach`: the session may have had a critical step in an earlier sandbox. */
void holder_learn_risk(struct holder *holder);
