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

struct agent_connection {
    enum connection_stage stage;
    struct link link;
    struct sender input;
    struct receiver outputs[2];
    struct tunnel tunnel;
    enum probe_stage probe;
    int64_t probe_error;
    enum preload_stage preload;
    bool is_frozen;     /* so the program is held back too */
    bool awaits_answer; /* to connection_ask */

    struct pod_program program; /* from STAGE_SENDING on */
    size_t files_passed;        /* the files, the inputs, and the files again for their links */
    struct bytes content_left;
    bool may_have_run;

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
/* At STAGE_GREETED. */
void connection_probe(struct agent_connection *connection, const char *address, int64_t port);
/* Likewise, and once: has the agent start a Python that imports modules. Its files are small. */
void connection_preload(struct agent_connection *connection, const struct pod_program *program);
/* Sends a frame that the agent answers with FRAME_DONE. The second waits a short time for that. */
void connection_ask(struct agent_connection *connection, enum frame_type type, const void *numbers,
                    size_t size);
MUST_USE bool connection_await_answer(struct agent_connection *connection, int epoll,
                                      struct error *err);
/* Does a bounded amount of work, and returns when to call again if no descriptor changes. */
int64_t connection_advance(struct agent_connection *connection);
/* Once it is over: keeps the agent there for an export, and returns when to call again. */
int64_t connection_linger(struct agent_connection *connection);
void connection_free(struct agent_connection *connection);
