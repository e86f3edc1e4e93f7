/* Private to this directory: one sandbox. */
#pragma once

#include "backend/local/cgroup.h"
#include "backend/local/local.h"
#include "backend/local/runtime.h"
#include "sandbox/jail/run.h"
#include "sandbox/jail/sampler.h"
#include "sandbox/workspace/changes.h"

enum { BACKSTOP_GRACE_MS = 200 }; /* so that the runner, which knows more, acts before init */

enum { DEATH_WAIT_MS = 10000 };

enum local_phase { PHASE_CREATING, PHASE_CREATED, PHASE_RUNNING, PHASE_ENDED };

/* Other threads read the descriptors once it is ready, and may set the atomic members. */
struct template_state {
    int interpreter; /* its socket; -1 where there is none */
    int output;
    int changes; /* readable once the interpreter's files have changed */
    int64_t deadline_ms;
    int64_t output_bytes;
    char last_output[1600];
    bool is_serving;
    _Atomic bool is_unfit;
    _Atomic bool has_failed_sandbox; /* the last that was made from it */
};

/* Of the file system that the writable places share. */
struct disk_use {
    int64_t block_bytes;
    int64_t blocks;
    int64_t inodes;
    int64_t used_bytes;
    int64_t used_inodes;
};

struct live_sandbox {
    const struct job *own_job; /* the step server's */
    bool is_frozen;
    struct change_tracker *tracker; /* NULL until the first mark */
    struct disk_use empty_disk;     /* before the first step */
    int64_t deadline_ms;            /* init's, for the step */
    int64_t latest_ms;
};

struct local_sandbox {
    struct sandbox base;
    const struct local_backend *backend;
    const struct job *job; /* NULL until one is started; during a step, that step */
    struct located_runtime runtime;
    struct strings trust_stores; /* the paths that a run with a proxy covers */
    struct view planned_view;    /* without what depends on the limits */
    struct jail_spec jail_spec;
    struct jail jail;
    struct cgroups cgroups;
    struct jail_report end; /* JAIL_ENDED, once it has come */
    struct error failure;   /* why it ended, if that was before it had a job */
    enum local_phase phase;
    bool is_limited;
    bool is_stopped;
    bool may_be_kept;               /* so init does not exit with the program */
    bool is_kept;                   /* it has stayed, and no process of the program has */
    struct cgroups *attach_cgroups; /* NULL until a command is attached */
    int stdin_file;                 /* shares its offset with the program's; or -1 */
    ino_t output_pipes[2];
    struct buf unflushed[2]; /* what a killed Python had not yet written to them */

    struct sampler sampler;
    struct throttle throttle;
    bool is_paused;
    int64_t next_sample_ms;

    int64_t launch_deadline_ms;
    struct template_state as_template;
    struct live_sandbox live;
    struct local_workdir *workdir; /* NULL: it has none */
};

static inline struct local_sandbox *local_sandbox_of(struct sandbox *base)
{
    return (struct local_sandbox *)base;
}

/* sandbox.c: the back end's calls of those names, and what a job needs of them. */
bool local_create(struct sandbox *base, struct error *err);
bool local_advance(struct sandbox *base, struct observation *out, struct error *err);
bool local_assign(struct sandbox *base, const struct sandbox *wanted, const struct job *job,
                  struct error *err);
bool local_freeze(struct sandbox *base, struct error *err);
bool local_thaw(struct sandbox *base, struct error *err);
bool local_destroy(struct sandbox *base, struct error *err);
MUST_USE bool local_await_freezer(struct local_sandbox *sandbox, bool is_frozen, struct error *err);
/* No run is sent unless this succeeds. */
MUST_USE bool local_check_startable(struct local_sandbox *sandbox, struct error *err);
MUST_USE bool local_check_dead(struct local_sandbox *sandbox, struct error *err);
bool local_is_only_init_left(const struct local_sandbox *sandbox);
void local_kill_all(struct local_sandbox *sandbox);
void local_explain_gone(bool was_running, struct error *err);

/* attach.c: the back end's calls of those names, and its `stop` for a sandbox that may be kept. */
int local_attach(struct sandbox *base, struct error *err);
bool local_keep(struct sandbox *base, const struct job *job);
bool local_kill_all_but_init(struct local_sandbox *sandbox);

/* local.c: for a sandbox that has a job. */
void local_take_report(struct local_sandbox *sandbox, const struct jail_report *report);

/* prepare.c: the back end's `plan`; the jail's view, once the limits are final; and
 * the job's run, but for its stdio. */
struct sandbox *local_plan(struct backend *base, struct pool *pool, const struct sandbox_spec *spec,
                           struct error *err);
void local_finish_view(struct local_sandbox *sandbox);
struct jail_run local_prepare_run(const struct local_sandbox *sandbox);
int64_t local_cpu_count(const struct local_sandbox *sandbox);
void local_add_home_files(struct pool *pool, struct files *root_files, const struct files *home);

/* Reads what the program uses, notes denials, and sets the ending if it is out of memory. */
void meter_sample(struct local_sandbox *sandbox);
/* The same once the program is dead. */
void meter_finish(struct local_sandbox *sandbox);
/* For a live sandbox that is frozen: counts from here. */
void meter_restart(struct local_sandbox *sandbox);
void meter_schedule(struct local_sandbox *sandbox);
bool meter_needs_sampler(const struct local_backend *backend);
