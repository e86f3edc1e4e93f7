/* Private to this directory: the state of the pod's first process. */
#pragma once

#include "helper/agent/child.h"
#include "helper/agent/exporter.h"
#include "helper/agent/interpreter.h"
#include "helper/agent/meter.h"
#include "helper/agent/network.h"
#include "helper/agent/padding.h"

enum { SAMPLE_MS = 25 };

/* It only ever moves down this list. */
enum stage { RECEIVING, RUNNING, KILLING, DRAINING, DONE };

enum live_phase {
    LIVE_NOT,
    LIVE_AWAKE, /* in a step, or before the first */
    LIVE_FREEZING,
    LIVE_IDLE,
};

struct live {
    enum live_phase phase;
    int64_t last_ms;   /* the deadline of the program itself */
    int64_t most_pids; /* its hard limit */
    struct padding padding;

    int64_t cpu_millis;
    struct throttle throttle;
    bool is_throttled;
    int samples_over_pids;

    int64_t frozen_by_ms;
    int64_t idle_cpu_us; /* as it was frozen */
    int64_t seen_cpu_us;
    struct buf frozen_pids;
    int64_t frozen_cpu_ns; /* of those */
    bool has_woken;
};

struct agent_attach {
    struct tunnel tunnel;
    int terminal[2]; /* or -1 */
    bool was_used;
    bool is_kept;
    int64_t last_ms; /* once the program has exited: until when its commands may go on */
};

struct server {
    enum stage stage;
    bool is_frozen;
    bool has_preloaded;
    bool is_claimed;
    int epoll;
    int signals;
    struct link link;
    struct delivery delivery;
    struct wire_padding claimed_padding;
    int64_t surplus_bytes;
    int reserve;
    struct wire_start limits;
    struct agent_child child;
    struct interpreter interpreter;
    struct meter meter;
    struct receiver input;
    struct sender outputs[2];
    struct agent_network network;
    struct wire_end end;
    struct exporter exporter;
    struct live live;
    struct agent_attach attach;

    int64_t deadline_ms;
    int64_t sample_ms;
    int64_t report_ms;
    int64_t exit_ms;
};

/* server.c */
/* Tells sbx-pod what could not be done. */
void server_send_failure(struct server *server, const char *step, const char *subject, int error);
/* Updates the usage, and returns the limit that the program has passed, if any. */
enum wire_cause server_read_meter(struct server *server);
void server_report_usage(struct server *server);
/* Has the program killed, if it still runs. */
void server_end(struct server *server, enum wire_cause cause);

/* attach.c */
void agent_attach_open(struct server *server);
/* FRAME_KEEP, or a frame of its tunnel. False if it breaks the rules. */
MUST_USE bool agent_attach_take(struct server *server, struct frame *frame);
/* Returns whether it moved anything. */
bool agent_attach_move(struct server *server);
/* Whether to wait with the killing, for a command that may have made the program exit. */
bool agent_attach_needs_time(struct server *server);

/* live.c, for a program that serves steps. */
/* As it is about to start. False with errno set. */
MUST_USE bool agent_live_open(struct server *server);
bool is_for_live(const struct frame *frame);
/* False if the frame breaks the rules. */
MUST_USE bool agent_live_take(struct server *server, struct frame *frame);
/* After each sample: holds a step, or any program's CPU rate, to limits below the pod's. */
enum wire_cause agent_live_hold_limits(struct server *server);
/* From the end of a step until the next. Returns when to call it again. */
int64_t agent_live_keep_frozen(struct server *server);
