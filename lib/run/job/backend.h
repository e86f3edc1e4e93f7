/* What the lifecycle needs from a place to run in. A sandbox is made from a spec, and knows no job
 * until one is started in it, so it can be ready before its contract comes:
 *
 *   cold   plan, create,                 start, observe..., stop, collect, export..., destroy
 *   warm   plan, create, advance...,  assign, and the same from start on
 *
 *   live   plan, create, start, observe...,  then for each step:
 *          check_step, begin_step, observe..., end_step, collect, export..., mark_stored
 *
 * The one job of a live sandbox is the step server, which runs each step inside. A step comes to
 * the back end as a job that starts nothing, and has only limits, grants, a proxy and a result.
 *
 * A back end may make its sandboxes from a template. That is a sandbox too, which is planned,
 * created and advanced like a warm one, and never takes a job.
 *
 * A sandbox takes one job. One thread at a time calls on it, and the one that created it must
 * outlive it. Several sandboxes may be in use at once. */
#pragma once

#include "run/job/job.h"
#include "run/job/workdir.h"
#include "sandbox/jail/jail.h"
#include "sandbox/workspace/archive.h"

/* An export may take a second for each of these, on top of a fixed time. */
enum { EXPORT_SLOWEST_BYTES_PER_SECOND = 1024 * 1024 };

/* A kept sandbox ends by itself this long after its time, should its runner be stopped. */
enum { KEEP_GRACE_MS = 60000 };

/* What a sandbox must hold on top of its limits, and how long it must be able to last. */
struct sandbox_room {
    int64_t file_bytes; /* in whole pages */
    int64_t file_count;
    int64_t seconds;
};

/* It has no code, inputs, environment or credentials. */
struct sandbox_spec {
    const char *tenant_id;
    struct authority authority; /* the policy's runtime, mounts and network grants */
    struct limits limits;
    enum risk risk;
    enum arch arch; /* 0: the back end's choice */
    int64_t gpus;
    bool keeps_workspace; /* for a session */
    bool can_freeze;      /* asked for, since it may cost the start one more cgroup */
    bool has_terminal;    /* only where the back end has `signal` */
    bool is_template;
    bool is_live; /* it can run every runtime that it is able to, and sbx-agent at LAYOUT_AGENT_PATH
                   */
    struct sandbox_room room;
    const struct view *package_view; /* a job's, so no warm sandbox has one */
};

/* Whose a sandbox is: a run's, or its own while it waits in the warm pool. */
struct sandbox_owner {
    const char *state_id;
    const char *execution_id;
    const char *digest;
    const struct run_record *record; /* NULL for a probe's */
};

/* The first member of each back end's own. */
struct sandbox {
    struct backend *backend;
    struct pool *pool;
    /* Packages and a session's files join a job only after its claim, so the room and the limit on
     * memory may change until `create`. */
    struct sandbox_spec spec;
    struct sandbox_owner owner;     /* from `create` on */
    bool is_warm;                   /* it is created before its job is known */
    struct run_record *idle_record; /* its own from before a claim, to be discarded; or NULL */
    bool is_room_coming;            /* a warm sandbox is giving up what this one waits for */

    /* From `plan` on. */
    const char *name;
    const char *runtime; /* as a result names it; NULL where a command names its own */
    enum arch arch;
    struct enforcement enforcement;
    const char *search_path; /* its programs' PATH */
    struct pairs env;        /* that they need, unless a request says otherwise */
    struct strings warnings;
    struct pairs resources; /* whatever could outlive the runner, and is not yet on record */
    struct sha256 kind;     /* equal, if one can serve for another of the same memory and room */
    const char *quota;      /* that it counts against, or NULL */
    const struct workdir *workdir; /* NULL: its spec has none */

    struct sha256 template_kind; /* from `classify` on: equal, if one template serves for both */
    struct sandbox *template;    /* to create it from, or NULL */

    bool is_forked;    /* from `create` on: its interpreter is a fork of the template's */
    int64_t host_cpus; /* once its program has started, at the latest */
    bool has_changes;  /* after `end_step`: its workspace may differ from what is stored */
    int events;        /* from `create` on: readable when there is news */
    struct pty pty;    /* from `create` on, if its spec has a terminal */
    const struct buf *unsent[2]; /* after `stop`: stdout and stderr that are not in the pipes */
    off_t stdin_offset;          /* after `stop`, for sbx-exec: how far a file was read */
};

struct observation {
    bool has_ended;       /* and the result's ending says why, after `collect` at the latest */
    int64_t next_ms;      /* when to call again if nothing happens, on the steady clock */
    enum reason shortage; /* REASON_QUOTA or REASON_UNSCHEDULABLE, while it waits for room */
    bool has_stopped;     /* its main process has, as for Ctrl-Z, since the last call */
    bool is_ready;        /* from `advance`: a run could start in it at once */
};

/* The first member of each back end's own. */
struct backend {
    enum tier highest_tier;
    const struct policy *policy; /* at the start, for --check; a sandbox follows its authority's */
    const char *noun;            /* what messages and audit records call its sandboxes */

    /* Makes nothing, and refuses what cannot be had here. Kept in the pool; NULL on failure. */
    struct sandbox *(*plan)(struct backend *backend, struct pool *pool,
                            const struct sandbox_spec *spec, struct error *err);
    /* Does not wait until it is ready. Whether it fails or not, `destroy` follows. */
    bool (*create)(struct sandbox *sandbox, struct error *err);
    /* Each returns once it holds. No process of a frozen sandbox runs, but its clocks do. */
    bool (*freeze)(struct sandbox *sandbox, struct error *err);
    bool (*thaw)(struct sandbox *sandbox, struct error *err);
    /* In any state. False if something is left for sbx-reap. */
    bool (*destroy)(struct sandbox *sandbox, struct error *err);

    /* Delivers the job's files and starts its program, and waits for neither. It takes over the
     * pipes in `stdio`. Whether it fails or not, `stop` and `collect` follow. */
    bool (*start)(struct sandbox *sandbox, const struct job *job, int stdio[3], struct error *err);
    /* Sets the result's start time, and keeps its CPU time current. */
    struct observation (*observe)(struct sandbox *sandbox);
    /* Returns once no process of the program is left, or when waiting longer is no use. */
    void (*stop)(struct sandbox *sandbox);
    /* The final usage and denials. */
    void (*collect)(struct sandbox *sandbox);
    /* If the program started, and perhaps more than once: feeds the reader the whole archive that
     * it asks for. Fails unless every process is known to be dead. */
    bool (*export)(struct sandbox *sandbox, struct archive_reader *reader, struct error *err);

    /* For the warm pool; NULL where a back end has none. The first goes on with the creation and
     * then keeps the sandbox alive, and never blocks once that is ready. The second gives it the
     * owner and the room of `wanted`; if it fails, nothing of the job has been sent. */
    bool (*advance)(struct sandbox *sandbox, struct observation *out, struct error *err);
    bool (*assign)(struct sandbox *sandbox, const struct sandbox *wanted, const struct job *job,
                   struct error *err);

    /* NULL where a back end has no templates. The first sets both kinds, for the limits as they now
     * are. The second says whether one that was ready is still fit, and any thread may call it.
     * After the third it is not, and holds only what the sandboxes made from it need. */
    void (*classify)(struct sandbox *sandbox);
    bool (*check_template)(const struct sandbox *template, struct error *err);
    void (*retire)(struct sandbox *template);

    /* For a live sandbox. Its `kind` is set by `plan`, and is equal where one can take the other's
     * steps. Between steps `observe` only tells whether it has ended, and asks for as few calls as
     * it can. `export` works then too, since no process runs.
     *
     * Whether it could take a step with those limits and grants. REASON_MEMORY means that it holds
     * too much, and any other reason that the step needs a new sandbox. */
    bool (*check_step)(struct sandbox *sandbox, const struct job *step,
                       struct sandbox_room incoming, struct error *err);
    /* Sets the step's limits, with `incoming` on top of those on the workspace, leads its endpoints
     * to its proxy, and thaws. From here on the usage, the denials and any ending are the step's.
     */
    bool (*begin_step)(struct sandbox *sandbox, const struct job *step,
                       struct sandbox_room incoming, struct error *err);
    /* Freezes, and closes every way out. After `collect` it no longer looks at the step, and goes
     * back to its own job. */
    bool (*end_step)(struct sandbox *sandbox, struct error *err);
    /* What the workspace holds now is what is stored; see `only_changes` in an export's request.
     * Between steps, or before the first has run any code. */
    bool (*mark_stored)(struct sandbox *sandbox, struct error *err);

    /* To a program that has started. NULL where a back end cannot. */
    void (*signal)(struct sandbox *sandbox, int number, enum signal_target target);

    /* Once the program has started, until `stop`, and in a sandbox that is kept: a socket that does
     * not block, to a new supervisor of sandbox/jail/attach.h. -1 on failure. */
    int (*attach)(struct sandbox *sandbox, struct error *err);
    /* For a job with a `keep_ms`, after the exports: whether the sandbox is still there. If so it
     * turns to `job`, a copy that outlasts the run, and any thread may then `observe` it. */
    bool (*keep)(struct sandbox *sandbox, const struct job *job);

    struct warm_pool *warm_pool; /* that the runner keeps, or NULL */

    /* Set only for a dry run, in which it stands for `create`: the answer to a contract, kept in
     * the pool. NULL on failure. */
    json_t *(*describe)(struct sandbox *sandbox, struct error *err);
};
