/* sbx-pod's side of sandbox/wire/frames.h. The program may have taken over its pod, so every frame
 * is checked against the stage, and nothing that arrives is trusted further than its own run. */
#pragma once

#include "core/base/error.h"
#include "core/base/list.h"
#include "sandbox/wire/tunnel.h"
#include "sandbox/workspace/files.h"

/* It only ever moves down this list, which is why no program is started twice. */
enum connection_stage {
    STAGE_GREETING,
    STAGE_GREETED,
    STAGE_SENDING,
    STAGE_STARTING,
    STAGE_RUNNING,
    STAGE_OVER
};

enum stream_end {
    STREAM_OPEN,
    STREAM_ENDED,  /* see `end` */
    STREAM_FAILED, /* see `failure`, or `preload_failure` if that has a fault */
    STREAM_CUT,
    STREAM_SILENT,
    STREAM_GARBLED,
};

enum probe_stage { PROBE_NONE, PROBE_ASKED, PROBE_ANSWERED };
enum preload_stage { PRELOAD_NONE, PRELOAD_ASKED, PRELOAD_ANSWERED };

struct pod_program {
    const struct files *files;
    const struct files *inputs;
    struct strings argv;
    struct strings env;
    struct wire_start limits;
};

enum step_phase {
    STEP_PHASE_AWAKE, /* in a step, or before the first */
    STEP_PHASE_ENDING,
    STEP_PHASE_IDLE,
};

/* Only for a live pod. */
struct connection_steps {
    enum step_phase phase;
    int64_t unanswered;  /* frames that the agent has yet to answer with FRAME_DONE */
    int64_t patience_ms; /* for an agent that is idle, or may be reading the whole workspace */
    struct wire_idle idle;
};

struct agent_connection {
    enum connection_stage stage;
    struct link link;
    struct sender input;
    struct receiver outputs[2];
    struct tunnel tunnel;
    struct tunnel attached; /* for the commands of sbx-attach */
    enum probe_stage probe;
    int64_t probe_error;
    enum preload_stage preload;
    bool is_frozen;     /* so the program is held back too */
    bool awaits_answer; /* to connection_ask */

    struct pod_program program; /* from STAGE_SENDING on */
    size_t files_passed;        /* the files, the inputs, and the files again for their links */
    struct bytes content_left;
    bool may_have_run;
    struct connection_steps steps;

    struct wire_hello hello;
    struct wire_usage usage;
    enum stream_end stream_end;
    struct wire_end end;
    struct wire_failure failure;
    struct wire_preload_failure preload_failure;
    char failure_text[512]; /* of either */
};

/* STREAM_OPEN while more can come. */
enum stream_end link_trouble(const struct link *link);

/* `stdio` are the far ends of the lifecycle's pipes, which it takes over. None may block. */
struct agent_connection connection_new(const int stdio[3]);
/* Talks over `socket`. It may be called again for as long as no agent has answered. */
void connection_connect(struct agent_connection *connection, int socket);
/* At STAGE_GREETED, or STEP_PHASE_IDLE. */
void connection_probe(struct agent_connection *connection, const char *address, int64_t port);
/* At STAGE_GREETED, and once: has the agent start a Python that imports modules. Its files are
 * small. */
void connection_preload(struct agent_connection *connection, const struct pod_program *program);
/* Sends a frame that the agent answers with FRAME_DONE. The second waits a short time for that. */
void connection_ask(struct agent_connection *connection, enum frame_type type, const void *numbers,
                    size_t size);
MUST_USE bool connection_await_answer(struct agent_connection *connection, int epoll,
                                      struct error *err);
/* For a live pod at STAGE_RUNNING; none waits. The first needs STEP_PHASE_IDLE, and the second
 * leads there from STEP_PHASE_AWAKE. */
void connection_begin_step(struct agent_connection *connection, const struct wire_step *step);
void connection_end_step(struct agent_connection *connection);
void connection_mark_stored(struct agent_connection *connection);
/* For one that reads the link meanwhile. A frame that breaks the rules ends the connection. */
void connection_take(struct agent_connection *connection, struct frame *frame);
/* Gives it up, unless it is over already. */
void connection_conclude(struct agent_connection *connection, enum stream_end stream_end);
/* Does a bounded amount of work, and returns when to call again if no descriptor changes. */
int64_t connection_advance(struct agent_connection *connection);
/* Once it is over: keeps the agent there for an export, and returns when to call again. */
int64_t connection_linger(struct agent_connection *connection);
void connection_free(struct agent_connection *connection);
