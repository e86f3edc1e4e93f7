/* One program on its way from a contract to a result. Each part of the lifecycle reads the job, and
 * adds to what the program is given or to the result. The contract itself never changes. */
#pragma once

#include "contract/policy/watch.h"
#include "contract/result/result.h"
#include "contract/seal/gate.h"
#include "state/run_record.h"

/* What a program is given beyond its request. */
struct run_resources {
    struct pairs env;
    struct pairs env_prefixes;   /* each ends in its separator, and goes before the old value */
    struct files home_files;     /* with paths relative to HOME */
    struct bytes stdin_file;     /* if there is any, stdin is a file that holds this, and no pipe */
    bool merges_output;          /* stdout and stderr are one pipe */
    bool has_terminal;           /* some of its standard streams are a pty */
    struct strings secrets;      /* never for the sandbox: only to be kept out of what it returns */
    struct strings delivered;    /* those of them that the program is given all the same */
    const char *proxy_authority; /* the CA of a live sandbox, for its proxy; NULL: it makes one */
    struct view *package_view;   /* what a local sandbox mounts of the package cache; or NULL */
    struct proxy *proxy;         /* NULL: no network */
};

struct job {
    struct pool *pool;           /* outlives the run and its result */
    const struct policy *policy; /* its tenant's outcome of the version that admitted it */
    const char *state_id;
    const struct contract *contract;
    const struct authority *authority;
    struct result *result;
    struct error *cleanup_err;       /* why, if the result says that the clean-up is pending */
    const struct run_record *record; /* NULL in a probe, as is `gate` */
    struct gate *gate;               /* for a back end that waits, to check again */

    struct request request; /* the contract's, which packages and a session's files join */
    struct run_resources resources;
    int64_t began_ms;             /* on the steady clock */
    bool is_installer;            /* it has no placeholders, and its output is not for a model */
    const char *required_runtime; /* if set, it starts only if its result would name this one */
    struct exports *exports;      /* NULL: no artifacts are taken */
    struct strings removals;      /* what a live step first deletes from its workspace */
    struct live_link *live;       /* NULL: it has a sandbox of its own */
    struct tap *tap;              /* NULL: nobody can attach */
    int64_t keep_ms;              /* for how long its sandbox may stay if it fails */
    struct policy_watch *watch;   /* for what waits before the start; NULL in a probe or a holder */
    struct session_step *step;    /* NULL: the workspace is not kept */
};

struct deadline {
    enum limit limit;
    int64_t from_ms;
    int64_t at_ms;
};

/* `running_ms` is when the program started, or 0 until it does. */
struct deadline job_deadline(const struct job *job, int64_t running_ms);
/* By when the program must have started. */
int64_t start_deadline_ms(const struct job *job);
/* Whether that time has passed or the run is cancelled. If so, it sets the ending. */
bool start_is_called_off(const struct job *job);

/* For a wait before the start record. Fails once the policy has changed, for the lifecycle to judge
 * the contract again. */
MUST_USE bool job_check_policy(const struct job *job, struct error *err);
/* For a wait between that and the program's start. Fails if its tenant may now run nothing. */
MUST_USE bool job_check_tenant(const struct job *job, struct error *err);

/* Appends to the audit log of the job's state directory. */
MUST_USE bool job_audit(const struct job *job, json_t *const records[], size_t count,
                        struct error *err);
void job_warn(const struct job *job, const char *warning);
