/* One document from its arrival to its answer: admit, claim, record, start, watch, collect, clean
 * up, report. */
#pragma once

#include "core/json/source.h"
#include "run/lifecycle/artifacts.h"
#include "run/lifecycle/scheduler.h"
#include "run/lifecycle/streams.h"
#include "state/state.h"

/* A dry run: `describe` answers each contract that is admitted, and nothing is claimed, started or
 * recorded. Its document is kept in the job's pool; NULL on failure. */
struct preview {
    json_t *(*describe)(const void *context, const struct state *state, const struct job *job,
                        struct error *err);
    const void *context;
};

/* What all runs of a runner share. Nothing here changes once they begin. */
struct lifecycle {
    const struct backend *backend;
    const struct policy *policy;
    struct state state;
    struct error state_err; /* why, if the state directory could not be opened */
    bool forwards;          /* a contract for a higher tier is passed on, not refused */
    struct relay relay;
    struct artifact_options artifacts;
    struct preview preview;
};

struct answer {
    json_t *doc; /* kept in the pool */
    enum exit_code exit_code;
    const char *trouble; /* why that is high, where the result's message does not say */
    int relay_error;     /* errno, if relayed output was lost */
    struct error aside;  /* trouble that the document does not tell; REASON_NONE if none */
};

/* Takes over the item's document. */
struct answer lifecycle_answer(const struct lifecycle *lifecycle, struct pool *pool,
                               const struct source_item *item);
/* The same for a document that may have waited behind others. */
struct answer lifecycle_answer_task(const struct lifecycle *lifecycle, struct pool *pool,
                                    struct task *task);
