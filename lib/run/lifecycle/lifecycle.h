/* One document from its arrival to its answer: admit, claim, record, start, watch, collect, clean
 * up, report. */
#pragma once

#include "core/json/source.h"
#include "run/attach/keeper.h"
#include "run/changes/changes.h"
#include "run/lifecycle/artifacts.h"
#include "run/lifecycle/scheduler.h"
#include "run/supervise/streams.h"
#include "state/state.h"

/* What all runs of a runner share. Nothing here changes once they begin. */
struct lifecycle {
    struct backend *backend;
    const struct policy *policy; /* until `watch` has a newer one */
    struct state state;
    struct error state_err; /* why, if the state directory could not be opened */
    bool forwards;          /* a contract for a higher tier is passed on, not refused */
    struct keeper *keeper;  /* NULL: no failed run's sandbox is kept */
    struct relay relay;
    struct artifact_options artifacts;
    struct change_options changes;
    struct strings holder_options; /* for the holder of a live session, to have the same back end */
    struct policy_watch *watch;
};

struct answer {
    json_t *doc; /* kept in the pool */
    enum exit_code exit_code;
    const char *trouble; /* why that is high, where the result's message does not say */
    int relay_error;     /* errno, if relayed output was lost */
    struct error aside;  /* trouble that the document does not tell; REASON_NONE if none */
};

/* Takes over the item's document. `task` is NULL if that is the runner's only one. */
struct answer lifecycle_answer(const struct lifecycle *lifecycle, struct pool *pool,
                               const struct source_item *item, struct task *task);
