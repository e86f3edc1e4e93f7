/* The runner's side of sbx-attach: it admits and records each use, and masks all that leaves. It
 * never waits for sbx-attach, and makes no system call for a run that is over in a moment. */
#pragma once

#include "run/supervise/clip.h"
#include "run/supervise/tap.h"

enum attach_target {
    TARGET_RUN,
    TARGET_KEPT,
    TARGET_SESSION, /* a live sandbox; it looks for sbx-attach only after attach_server_wake */
};

/* One of the program's outputs, so far. */
struct attach_history {
    const struct buf *whole; /* where the run keeps it anyway; or else NULL */
    struct clip clip;
};

struct attach_server {
    struct tap tap;
    const struct job *job; /* NULL: it is not open */
    enum attach_target target;
    enum risk risk; /* the highest of what has run in the sandbox */
    const char
        *step_id; /* for a session: the step that is running, to attach to instead; or NULL */
    int64_t look_ms;
    int64_t attentive_until_ms;
    struct attach_history history[2];
    struct attachment *first;
};

/* For a job that has a record, which is read until attach_server_close. */
void attach_server_open(struct attach_server *server, const struct job *job,
                        enum attach_target target);
void attach_server_wake(struct attach_server *server);
/* Ends each command, with that as the reason. */
void attach_server_interrupt(struct attach_server *server, const char *why);
/* For a server of TARGET_KEPT, before streams_close: takes over what the run's has of the output.
 */
void attach_server_inherit(struct attach_server *kept, struct attach_server *run);
/* Once the result is known, and before streams_close. It waits only for a file under inspection. */
void attach_server_close(struct attach_server *server);

/* Why nothing but the output may be seen, or NULL. */
const char *attach_why_only_output(const struct policy *policy, enum risk risk);
