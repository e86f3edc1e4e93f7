/* Carries a program's three standard streams. Nothing here blocks while the program runs. */
#pragma once

#include <poll.h>

#include "core/base/escape_filter.h"
#include "run/supervise/clip.h"
#include "run/supervise/output_filter.h"
#include "run/supervise/peek.h"

/* Where the streams lead besides the contract and the result. -1: nowhere. */
struct relay {
    int input; /* read after the contract's own stdin */
    int output;
    int errors;
    bool keeps_copy;               /* whether relayed output goes into the result too */
    bool escapes;                  /* whether its control characters are spelled out */
    struct foreground *foreground; /* NULL: the program gets no signals and no terminal */
    bool has_terminal;
};

#define RELAY_NONE ((struct relay){-1, -1, -1, true})

struct inflow {
    int to;
    int from;
    struct bytes pending;
    struct buf chunk;
    struct peek peek;
};

struct outflow {
    int from;
    int to;
    struct output_filter filter;
    int64_t heard_ms;
    struct buf kept;
    struct clip clip;   /* where output is truncated: what `kept` is made from at the end */
    struct clip recent; /* the end of the stream, if a traceback is looked for there */
    size_t relayed;
    bool is_in_line; /* what was relayed does not end with a line's end */
    struct buf pending;
    struct buf unescaped; /* the start of a character whose end has not come */
    int write_error;
    bool is_pty;                         /* `from` is */
    struct escape_filter *escape_filter; /* if `to` is a terminal that the program may draw on */
};

/* Start it with only `relay` set. */
struct streams {
    struct relay relay;
    struct tap *tap; /* or NULL */
    struct inflow input;
    struct outflow outputs[2];
    struct buf chunk;
    bool is_bounded; /* `limit` holds for what is relayed too, and not only for what is kept */
    bool truncates;  /* output past it is cut in the middle; otherwise a bounded run ends there */
    int64_t limit;
    int64_t total;
    int64_t hurry_ms; /* when to call streams_move although nothing is ready */
};

enum { STREAMS_POLL_COUNT = 3 };

/* Pipes, never the runner's own descriptors: the program must not reach a terminal or a file.
 * `stdio` gets its ends. */
MUST_USE bool streams_open(struct streams *streams, const struct job *job, int stdio[3],
                           struct error *err);
void streams_want(const struct streams *streams, struct pollfd fds[STREAMS_POLL_COUNT]);
void streams_move(struct streams *streams, const struct pollfd fds[STREAMS_POLL_COUNT]);
/* Relays what has come so far, as far as the reader has room. Returns whether that was all. */
bool streams_push(struct streams *streams, struct outflow *output);
/* Relays what has come so far, and waits for the reader. */
void streams_flush(struct streams *streams, struct outflow *output);
/* Once the program is dead: takes what is still in its pipes, and then what had not reached them.
 */
void streams_drain(struct streams *streams, const struct job *job,
                   const struct buf *const unsent[2]);
/* Whether the run has to end for its output. */
bool streams_overflowed(const struct streams *streams);
/* Whether the result or the relay lacks some of the output. */
bool streams_are_cut(const struct streams *streams);
/* Once they are drained: appends the end of stderr, as far as report_errors_wanted asks. */
void streams_recent_errors(const struct streams *streams, struct buf *out);
/* The kind of sensitive data at which the output was cut, or NULL. */
const char *streams_blocked_kind(const struct streams *streams);
/* Relays the result's value, waits for a slow reader, and gives what was kept to the result. False,
 * with errno, if relayed output was lost. */
MUST_USE bool streams_close(struct streams *streams, const struct job *job);
