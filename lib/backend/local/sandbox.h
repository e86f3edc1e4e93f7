/* Private to this directory: one sandbox. */
#pragma once

#include "backend/local/cgroup.h"
#include "backend/local/local.h"
#include "backend/local/runtime.h"
#include "sandbox/jail/run.h"
#include "sandbox/jail/sampler.h"

enum { BACKSTOP_GRACE_MS = 200 }; /* so that the runner, which knows more, acts before init */

enum local_phase { PHASE_CREATING, PHASE_CREATED, PHASE_RUNNING, PHASE_ENDED };

struct local_sandbox {
    struct sandbox base;
    const struct local_backend *backend;
    const struct job *job; /* NULL until one is started */
    struct located_runtime runtime;
    struct strings trust_stores; /* the paths that a run with a proxy covers */
    struct jail_spec jail_spec;
    struct jail jail;
    struct cgroups cgroups;
    struct jail_report end; /* JAIL_ENDED, once it has come */
    struct error failure;   /* why it ended, if that was before it had a job */
    enum local_phase phase;
    bool is_stopped;
    ino_t output_pipes[2];
    struct buf unflushed[2]; /* what a killed Python had not yet written to them */

    struct sampler sampler;
    struct throttle throttle;
    bool is_paused;
    int64_t next_sample_ms;
};

static inline struct local_sandbox *local_sandbox_of(struct sandbox *base)
{
    return (struct local_sandbox *)base;
}

/* prepare.c: the back end's `plan`; the rest of the jail's spec, once the limits are final; and
 * the job's run, but for its stdio. */
struct sandbox *local_plan(struct backend *base, struct pool *pool, const struct sandbox_spec *spec,
                           struct error *err);
void local_finish_spec(struct local_sandbox *sandbox);
struct jail_run local_prepare_run(const struct local_sandbox *sandbox);

/* Reads what the program uses, notes denials, and sets the ending if it is out of memory. */
void meter_sample(struct local_sandbox *sandbox);
/* The same once the program is dead. */
void meter_finish(struct local_sandbox *sandbox);
void meter_schedule(struct local_sandbox *sandbox);
bool meter_needs_sampler(const struct local_backend *backend);
