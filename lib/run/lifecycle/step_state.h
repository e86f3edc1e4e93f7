/* Private to the step*.c files: what a step knows of its session. */
#pragma once

#include "run/lifecycle/step.h"

struct session_step {
    struct session session;
    struct session_ticket ticket; /* while it waits its turn */
    struct stored_parts parts;
    struct session_metadata meta; /* of the last good state */
    struct session_metadata next; /* of the one that this step makes */
    const char *pin_name;         /* which of the session's runtimes this step uses */
    int64_t number;
    int64_t expired_at_ms; /* of the last session of this name, if sbx-reap removed it */
    bool stays_live;

    /* What is stored, each read when it is first needed. */
    bool has_files;
    struct files files;
    bool has_merge_base;
    struct merge_base merge_base;

    /* From step_restore on. */
    const struct merge_base *next_merge_base; /* NULL: there was no merge */
    struct strings inline_code;               /* the paths of this step's, which is not kept */
    int64_t restored_bytes;                   /* taken off the limit on memory */
};

/* step_restore.c. Each fails with the refusal of a damaged session. */
MUST_USE bool step_read_files(const struct job *job, struct error *err);
MUST_USE bool step_read_merge_base(const struct job *job, struct error *err);
/* Reads and checks all that step_restore is sure to need. */
MUST_USE bool step_read_ahead(const struct job *job, struct error *err);
/* Turns `err`, which says what is wrong with the session, into its refusal. Always false. */
bool step_cannot_resume(const struct job *job, struct error *err);
