/* A program that stands in for its runner, as under env(1). It gets the runner's signals, and a pty
 * in place of the runner's terminal.
 *
 * The keys go to the pty all the time if stdin and stdout are both that terminal. Otherwise another
 * command of the pipeline may want them, so they do only while the program reads single keys or a
 * password, and no other command does. */
#pragma once

#include "core/os/terminal.h"
#include "run/job/backend.h"
#include "run/supervise/streams.h"

struct foreground {
    struct terminal terminal; /* its output is -1 if neither stdout nor stderr is one */
    bool is_pty[3];           /* for each of the program's standard streams */
    bool has_terminal_input;  /* stdin is a terminal, and reaches the program through a pipe */
    bool has_keyboard;        /* the terminal is stdin's, or the controlling one */
    struct escape_filter other_filter; /* for a stderr that is a second terminal */

    /* While the program runs. */
    struct sandbox *sandbox;
    int signals;
    int nonblocking; /* the terminal, or -1 */
    struct buf keys; /* that the pty has no room for yet */
    int64_t suspend_key_ms;
    int64_t escape_key_ms;
    int escape_keys;
    int64_t cancel_at_ms; /* 0: no SIGTERM has come */
};

enum { FOREGROUND_POLL_COUNT = 2 };

/* Looks at descriptors 0 to 2, and sets the relay's `input` and `foreground`. */
void foreground_plan(struct foreground *foreground, struct relay *relay);

/* The rest do nothing for streams whose relay has no foreground. This one follows streams_open, and
 * closes `stdio` if it fails. */
MUST_USE bool foreground_open(struct streams *streams, struct sandbox *sandbox, int stdio[3],
                              struct error *err);
/* Between streams_want and streams_move; the first only once the program runs. It returns by when
 * it must be called again. */
int64_t foreground_want(const struct streams *streams, struct pollfd *input,
                        struct pollfd fds[FOREGROUND_POLL_COUNT]);
void foreground_move(struct streams *streams, struct pollfd *input,
                     const struct pollfd fds[FOREGROUND_POLL_COUNT]);
/* The program has stopped as for Ctrl-Z. */
void foreground_follow_stop(struct streams *streams);
/* Once the streams are drained: signals cancel again, and the terminal is the caller's. */
void foreground_close(struct streams *streams, const struct job *job);
