/* In a warm pod: a Python that imports modules before the program is known, and then becomes that
 * program. It is the agent's child from the start, under the same lockdown. */
#pragma once

#include "helper/agent/child.h"
#include "helper/agent/delivery.h"

enum interpreter_state { INTERPRETER_NONE, INTERPRETER_IMPORTING, INTERPRETER_WAITING };

/* Starts zeroed. */
struct interpreter {
    enum interpreter_state state;
    struct wire_start limits;
    int socket;
    int outputs[2]; /* its own stdout and stderr, which no run sees */
    int64_t output_bytes;
    int64_t deadline_ms;
    int64_t oom_kills; /* as it started */

    char last_line[512]; /* of its stderr, or the start of that line */
    size_t line_len;
    bool is_line_over;
};

/* Takes the delivery's command. `limits.run_ms` is the time for the imports. */
MUST_USE bool interpreter_start(struct interpreter *interpreter, struct agent_child *child,
                                const struct delivery *delivery, const struct wire_start *limits,
                                int epoll, struct jail_report *failure);
/* Until a run comes: moves `state` on, and sets when to call again. After a fault the interpreter
 * is only fit to be discarded. */
enum preload_fault interpreter_watch(struct interpreter *interpreter, struct agent_child *child,
                                     int disk_fd, int64_t *next_ms);

/* Whether it will serve this run, which it then does after interpreter_release. If not, nothing of
 * the run has been executed or read. */
bool interpreter_offer(struct interpreter *interpreter, struct agent_child *child,
                       const struct jail_run *run, const struct wire_start *limits);
/* Closes the run's stdio. */
void interpreter_release(struct interpreter *interpreter, struct agent_child *child,
                         struct jail_run *run);
/* Ends it, if there is one, and all that it started. False with errno if some will not die. */
MUST_USE bool interpreter_discard(struct interpreter *interpreter, struct agent_child *child);
