/* What the lifecycle needs from a place to run in. For one run the calls come in this order, from
 * one thread; several runs may be under way at once. */
#pragma once

#include "contract/result/result.h"
#include "contract/seal/gate.h"
#include "run/lifecycle/resources.h"
#include "sandbox/workspace/archive.h"
#include "state/run_record.h"

struct job {
    struct pool *pool; /* outlives the run and its result */
    const struct contract *contract;
    const struct authority *authority;
    struct result *result;
    const struct run_record *record; /* from `start` on */
    const char *state_id;
    const struct policy *policy;
    struct provisions provisions;
    struct gate *gate;         /* for a back end that waits, to check again; NULL in a probe */
    struct exports *exports;   /* NULL: no artifacts are taken, as from a probe or an installer */
    struct session_step *step; /* NULL: the workspace is not kept */
};

/* For `start`: when the job's clock began, which is now unless it had provisions to wait for. */
int64_t job_began_ms(const struct job *job);
/* Appends to the audit log of the job's state directory. */
MUST_USE bool job_audit(const struct job *job, json_t *const records[], size_t count,
                        struct error *err);

/* The lifecycle's ends, none of which blocks. It closes the first three. */
struct channels {
    int to_stdin;
    int from_stdout;
    int from_stderr;
    int events; /* readable when `observe` has news */
    /* Where set: the rest of stdout and stderr, which after `stop` had not reached the pipes. */
    const struct buf *unsent[2];
};

/* Pipes, never the runner's own descriptors: the program must not reach a terminal or a file. */
MUST_USE bool channels_open(struct channels *channels, int far_ends[3]);

struct observation {
    bool has_ended;  /* and the result's ending says why, after `collect` at the latest */
    int64_t next_ms; /* when to observe again if nothing happens, on the steady clock */
};

struct sandbox; /* each back end has its own */
struct site;    /* the same, for what its runs share */

struct backend {
    enum tier highest_tier;
    struct site *site;

    /* Makes nothing yet. Fills in the result's runtime and enforcement, and lists in `resources`
     * whatever could outlive the runner. NULL on failure. A job that needs provisions is prepared
     * twice: without them as a check, and then with them. */
    struct sandbox *(*prepare)(struct site *site, const struct job *job, struct pairs *resources,
                               struct error *err);
    /* Does not wait for the program to start. Whether it fails or not, the last three follow. */
    bool (*start)(struct sandbox *sandbox, struct channels *channels, struct error *err);
    /* Sets the result's start time, and keeps its CPU time current. */
    struct observation (*observe)(struct sandbox *sandbox);
    /* Returns once no process of the program is left, or when waiting longer is no use. */
    void (*stop)(struct sandbox *sandbox);
    /* The final usage and denials. */
    void (*collect)(struct sandbox *sandbox);
    /* False if something is left for sbx-reap. */
    bool (*clean_up)(struct sandbox *sandbox, struct error *err);
    /* Before the clean-up, if the program started, and perhaps more than once: feeds the reader the
     * whole archive that its order asks for. Fails unless every process is known to be dead. */
    bool (*export)(struct sandbox *sandbox, struct archive_reader *reader, struct error *err);
    /* May be NULL. Called once, before the first document is read, if there is a state directory.
     */
    void (*begin)(struct site *site, const struct state *state);
};

/* The endings that every back end words alike. */
void ending_by_status(struct result *result, int wait_status);
void ending_by_limit(const struct job *job, enum limit limit, int64_t seen);
/* On the kernel's word. `peak_bytes` may be UNMEASURED. */
void ending_by_out_of_memory(const struct job *job, int64_t peak_bytes);
void denial_add(const struct job *job, enum limit limit);
/* For a runtime that is not the provisions' `required_runtime`. */
void ending_by_other_runtime(const struct job *job, const char *runtime);
