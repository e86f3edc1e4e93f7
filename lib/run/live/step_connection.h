/* A runner's side of the talk with the step server of a live sandbox, over that server's stdin and
 * stdout. Earlier steps may have taken the server over, so all that arrives is bounded, and is
 * trusted no further than the program's own output. Each step has a new connection, and between two
 * the stream is silent. Nothing here blocks. */
#pragma once

#include "core/base/error.h"
#include "core/base/list.h"
#include "helper/steps/protocol.h"
#include "helper/steps/server.h"
#include "sandbox/workspace/files.h"

struct step_program {
    enum step_language language;
    int64_t number;             /* counts the session's steps from 1, to name inline code */
    struct strings interpreter; /* the runtime's command; empty for STEP_COMMAND */
    struct bytes code;          /* inline code, which is no file of the workspace; or else */
    const char *entrypoint;     /* a file there; both are absent for STEP_COMMAND */
    struct strings args;        /* the program's; for STEP_COMMAND, the whole command */
    struct strings env;         /* whole, as a run of its own would have it */

    struct strings removals; /* paths in the workspace, deleted first with all beneath them */
    struct files files;      /* these replace what is at their paths */
    struct files inputs;
    struct files home_files;
    struct bytes standard_input;
};

enum step_stage {
    STEP_SENDING,
    STEP_RUNNING,
    STEP_DONE,   /* see `wait_status`; the stream is silent */
    STEP_FAILED, /* it never ran, see `failure`; the stream is silent */
    STEP_BROKEN, /* the stream ended or was garbled, so the sandbox is of no more use */
};

struct step_outcome {
    enum step_stage stage;
    bool has_started;
    int wait_status; /* as if the step had been a process */
    bool was_interrupted;
    bool has_lost_variables;    /* its interpreter is new, though the sandbox had one before */
    bool has_ended_interpreter; /* so the next step in its language will have a new one */
    struct bytes value;         /* absent if there is none; these four are not yet filtered */
    struct bytes exception_name;
    struct bytes exception_message;
    struct bytes exception_traceback;
    struct error failure;
};

struct step_connection;

/* Kept in the pool. It borrows the two descriptors, which must not block. `*events` is readable
 * when step_connection_advance has something to do. NULL on failure. */
struct step_connection *step_connection_open(struct pool *pool, int to_server, int from_server,
                                             int *events, struct error *err);
/* Optional, and first: only writes a session's stored files. Advance until STEP_DONE. */
void step_connection_restore(struct step_connection *connection, const struct files *files);
/* It borrows the program, and takes over the two pipes, to which the step's stdout and stderr go.
 */
void step_connection_start(struct step_connection *connection, const struct step_program *program,
                           const int outputs[2]);
/* Asks for the step to end and its variables to stay. The server may not obey. Output is from then
 * on held without waiting for the pipes, up to a bound. */
void step_connection_interrupt(struct step_connection *connection);
/* Does a bounded amount of work. Sets `*next_ms` to when to call again if nothing happens. */
const struct step_outcome *step_connection_advance(struct step_connection *connection,
                                                   int64_t *next_ms);
/* Closes the pipes. `unsent` gets the stdout and stderr that had arrived and are not in them. */
void step_connection_close(struct step_connection *connection, const struct buf *unsent[2]);
