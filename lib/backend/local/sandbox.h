/* Private to this directory: one run. */
#pragma once

#include "backend/local/cgroup.h"
#include "backend/local/local.h"
#include "sandbox/jail/sampler.h"

enum phase { PHASE_STARTING, PHASE_RUNNING, PHASE_ENDED };

struct sandbox {
    const struct site *site;
    const struct job *job;
    struct jail_plan plan;
    struct jail jail;
    struct cgroups cgroups;
    struct jail_report end; /* JAIL_ENDED, once it has come */
    enum phase phase;
    ino_t output_pipes[2];
    struct buf unflushed[2]; /* what a killed Python had not yet written to them */

    struct sampler sampler;
    struct throttle throttle;
    bool is_paused;
    int64_t next_sample_ms;
};

struct sandbox *sandbox_prepare(struct site *site, const struct job *job, struct pairs *resources,
                                struct error *err);

/* Reads what the program uses, notes denials, and sets the ending if it is out of memory. */
void meter_sample(struct sandbox *sandbox);
/* The same once the program is dead. */
void meter_finish(struct sandbox *sandbox);
void meter_schedule(struct sandbox *sandbox);
bool meter_needs_sampler(const struct site *site);
