#include "run/live/step_connection.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/os/fd.h"
#include "run/live/step_sender.h"

enum {
    HELD_BYTES_MAX = 256 * KIB, /* of each output, beyond which the server is not read */
    HELD_AFTER_INTERRUPT_BYTES_MAX = 4 * MIB,
    ROUNDS_MAX = 16, /* in one call, each of a read and a write */
    SUBJECT_BYTES_MAX = 256,
};

struct step_connection {
    struct pool *pool;
    struct link link;
    int events;
    struct step_outcome outcome;

    struct step_program restoration;
    struct step_sender sender;
    bool has_put_all;
    bool has_put_driver;
    bool is_interrupted;
    bool is_abandoned;

    int outputs[2];
    struct buf held[2];
};

static void release(void *object)
{
    struct step_connection *connection = object;
    link_free(&connection->link);
    fd_close(&connection->events);
    for (size_t i = 0; i < LEN(connection->outputs); i++) {
        fd_close(&connection->outputs[i]);
        buf_free(&connection->held[i]);
    }
}

static bool watch(const struct step_connection *connection, int fd, uint32_t events)
{
    struct epoll_event event = {events | EPOLLET};
    return epoll_ctl(connection->events, EPOLL_CTL_ADD, fd, &event) == 0;
}

struct step_connection *step_connection_open(struct pool *pool, int to_server, int from_server,
                                             int *events, struct error *err)
{
    struct step_connection *connection = pool_alloc(pool, 1, sizeof *connection);
    *connection = (struct step_connection){pool, link_new(from_server, to_server),
                                           epoll_create1(EPOLL_CLOEXEC), .outputs = {-1, -1}};
    if (connection->events < 0 || !watch(connection, to_server, EPOLLOUT) ||
        !watch(connection, from_server, EPOLLIN)) {
        error_set_errno(err, REASON_ISOLATION, "cannot watch the live sandbox");
        fd_close(&connection->events);
        return NULL;
    }
    *events = connection->events;
    return pool_adopt(pool, connection, release);
}

static bool is_restoring(const struct step_connection *connection)
{
    return connection->sender.program == &connection->restoration;
}

static bool is_under_way(const struct step_connection *connection)
{
    return connection->sender.program && connection->outcome.stage <= STEP_RUNNING;
}

static void break_off(struct step_connection *connection, const char *what)
{
    connection->outcome.stage = STEP_BROKEN;
    error_set(&connection->outcome.failure, REASON_SESSION_LOST,
              "the live sandbox's step server %s", what);
}

static void begin(struct step_connection *connection, const struct step_program *program)
{
    if (connection->outcome.stage == STEP_BROKEN)
        return;
    connection->outcome = (struct step_outcome){STEP_SENDING};
    connection->sender = (struct step_sender){program};
    connection->has_put_all = connection->has_put_driver = false;
    connection->is_interrupted = connection->is_abandoned = false;
    if (!step_program_check(program, &connection->outcome.failure))
        connection->outcome.stage = STEP_FAILED;
}

void step_connection_restore(struct step_connection *connection, const struct files *files)
{
    connection->restoration.files = *files;
    begin(connection, &connection->restoration);
}

void step_connection_start(struct step_connection *connection, const struct step_program *program,
                           const int outputs[2])
{
    begin(connection, program);
    for (size_t i = 0; i < LEN(connection->outputs); i++) {
        connection->outputs[i] = outputs[i];
        if (!watch(connection, outputs[i], EPOLLOUT) && is_under_way(connection)) {
            connection->outcome.stage = STEP_FAILED;
            error_set_errno(&connection->outcome.failure, REASON_ISOLATION,
                            "cannot watch the step's output");
        }
    }
}

static void abandon(struct step_connection *connection)
{
    connection->has_put_all = connection->is_abandoned = true;
    step_put_plain(&connection->link, STEP_FRAME_ABANDON);
}

/* The server may be about to ask for a driver, so the interrupt of a step that was sent whole waits
 * for its answer. */
void step_connection_interrupt(struct step_connection *connection)
{
    if (!is_under_way(connection) || connection->is_interrupted)
        return;
    connection->is_interrupted = true;
    if (!connection->has_put_all)
        abandon(connection);
    else if (connection->outcome.has_started)
        step_put_plain(&connection->link, STEP_FRAME_INTERRUPT);
    (void)link_write(&connection->link);
}

static void put_program(struct step_connection *connection)
{
    struct link *link = &connection->link;
    const struct step_program *program = connection->sender.program;
    while (!connection->has_put_all && !link_is_busy(link)) {
        if (step_sender_put_next(&connection->sender, link))
            continue;
        connection->has_put_all = true;
        const struct step_run run = {program->language, program->number};
        if (is_restoring(connection))
            step_put_plain(link, STEP_FRAME_RESTORE);
        else
            step_put(link, STEP_FRAME_RUN, 0, NUMBERS(&run), (struct bytes){0});
    }
}

static bool take_want_driver(struct step_connection *connection)
{
    const enum step_language language = connection->sender.program->language;
    if (connection->has_put_driver || language == STEP_COMMAND)
        return false;
    connection->has_put_driver = true;
    if (connection->is_interrupted)
        abandon(connection);
    else
        step_put_text(&connection->link, STEP_FRAME_DRIVER, 0, step_driver_source(language));
    return true;
}

static bool take_started(struct step_connection *connection)
{
    connection->outcome.stage = STEP_RUNNING;
    connection->outcome.has_started = true;
    if (connection->is_interrupted)
        step_put_plain(&connection->link, STEP_FRAME_INTERRUPT);
    return true;
}

static bool take_output(struct step_connection *connection, const struct frame *frame)
{
    if (frame->channel >= LEN(connection->held) || frame->payload.len == 0)
        return false;
    if (connection->outputs[frame->channel] >= 0)
        buf_add(&connection->held[frame->channel], frame->payload.data, frame->payload.len);
    return true;
}

static bool take_report(struct step_connection *connection, const struct frame *frame)
{
    struct step_outcome *outcome = &connection->outcome;
    struct bytes *const reports[REPORT_COUNT] = {&outcome->value, &outcome->exception_name,
                                                 &outcome->exception_message,
                                                 &outcome->exception_traceback};
    if (frame->channel >= REPORT_COUNT || reports[frame->channel]->data ||
        frame->payload.len > STEP_REPORT_BYTES_MAX)
        return false;
    char *copy = pool_alloc(connection->pool, frame->payload.len + 1, 1);
    memcpy(copy, frame->payload.data, frame->payload.len);
    *reports[frame->channel] = (struct bytes){copy, frame->payload.len};
    return true;
}

/* An exit code, or a signal with or without the flag for a core dump. */
static bool is_wait_status(int64_t status)
{
    const int64_t signal = status & ~WCOREFLAG;
    return (status & ~0xff00) == 0 || (signal > 0 && signal < NSIG);
}

static bool take_done(struct step_connection *connection, struct frame *frame)
{
    struct step_outcome *outcome = &connection->outcome;
    struct step_done done;
    if (!frame_take(frame, NUMBERS(&done)) || frame->payload.len > 0 ||
        !is_wait_status(done.wait_status))
        return false;
    const bool has_interpreter =
        outcome->has_started && connection->sender.program->language != STEP_COMMAND;
    outcome->stage = STEP_DONE;
    outcome->wait_status = (int)done.wait_status;
    outcome->was_interrupted = done.was_interrupted && connection->is_interrupted;
    outcome->has_lost_variables = done.has_lost_variables && has_interpreter;
    outcome->has_ended_interpreter = done.has_ended_interpreter && has_interpreter;
    return true;
}

static void explain(const struct step_failure *failure, const char *subject, struct error *err)
{
    const char *cause = strerror((int)failure->error);
    const bool is_full = failure->error == ENOSPC || failure->error == EDQUOT;
    if (failure->action == ACTION_EXECUTE)
        error_set(err, REASON_RUNTIME_MISSING, "cannot execute %s in the sandbox: %s; %s", subject,
                  cause,
                  failure->error == ENOENT
                      ? "it sees only the workspace, the system's programs and the runtime's"
                      : "is it an executable file?");
    else if (failure->action == ACTION_FORK && failure->error == EAGAIN)
        error_set(err, REASON_PIDS,
                  "cannot start %s: the session has as many processes as it may" FIX_MARK
                  "end some of them, or raise --pids",
                  subject);
    else if (failure->action == ACTION_FORK)
        error_set(err, REASON_ISOLATION, "cannot start %s in the sandbox: %s", subject, cause);
    else if (is_full)
        error_set(err, REASON_WORKSPACE,
                  "cannot write %s: the session's disk is full" FIX_MARK
                  "delete files in a step, or raise the limits on the workspace",
                  subject);
    else
        error_set(err, REASON_SESSION, "cannot %s %s in the sandbox: %s",
                  failure->action == ACTION_REMOVE ? "remove" : "write", subject, cause);
}

static bool take_failed(struct step_connection *connection, struct frame *frame)
{
    struct step_outcome *outcome = &connection->outcome;
    struct step_failure failure;
    if (!frame_take(frame, NUMBERS(&failure)) || failure.action == ACTION_NONE ||
        failure.action >= ACTION_COUNT || failure.error > WIRE_ERRNO_MAX ||
        (failure.action == ACTION_ABANDON) != connection->is_abandoned)
        return false;
    AUTO_BUF struct buf subject = {0};
    text_add_quoted(
        &subject, (struct bytes){frame->payload.data, MIN(frame->payload.len, SUBJECT_BYTES_MAX)});
    outcome->stage = STEP_FAILED;
    outcome->was_interrupted = connection->is_abandoned;
    if (connection->is_abandoned)
        error_set(&outcome->failure, REASON_CANCELLED, "the step was interrupted before it began");
    else
        explain(&failure, buf_text(&subject), &outcome->failure);
    return true;
}

/* False if it is out of place. Nothing may come before the server can have heard the whole step. */
static bool take_frame(struct step_connection *connection, struct frame *frame)
{
    const bool is_running = connection->outcome.stage == STEP_RUNNING;
    const bool is_waiting = connection->outcome.stage == STEP_SENDING && connection->has_put_all &&
                            connection->link.outbox.len == 0;
    const bool may_proceed = is_waiting && !connection->is_abandoned;
    const bool may_start = may_proceed && !is_restoring(connection) && frame->payload.len == 0;
    switch (frame->type) {
    case STEP_FRAME_WANT_DRIVER:
        return may_start && take_want_driver(connection);
    case STEP_FRAME_STARTED:
        return may_start && take_started(connection);
    case STEP_FRAME_OUTPUT:
        return is_running && take_output(connection, frame);
    case STEP_FRAME_REPORT:
        return is_running && take_report(connection, frame);
    case STEP_FRAME_DONE:
        return (is_restoring(connection) ? may_proceed : is_running) &&
               take_done(connection, frame);
    case STEP_FRAME_FAILED:
        return is_waiting && take_failed(connection, frame);
    default:
        return false;
    }
}

/* Each of these two returns whether it moved anything. */
static bool hear_server(struct step_connection *connection)
{
    struct link *link = &connection->link;
    const size_t held_max =
        connection->is_interrupted ? HELD_AFTER_INTERRUPT_BYTES_MAX : HELD_BYTES_MAX;
    if (MAX(connection->held[0].len, connection->held[1].len) >= held_max || !link_read(link))
        return false;
    struct frame frame;
    bool is_in_order = true;
    while (is_in_order && link_next(link, &frame))
        is_in_order = take_frame(connection, &frame);
    if (!is_in_order || link->is_garbled ||
        (!is_under_way(connection) && link->taken < link->inbox.len))
        break_off(connection, "sent something that makes no sense");
    else if (link->is_closed)
        break_off(connection, "has ended");
    return true;
}

/* What a closed pipe would get is dropped, so that the step can still end. */
static bool pass_output(struct step_connection *connection, size_t index)
{
    struct buf *held = &connection->held[index];
    if (connection->outputs[index] < 0 || held->len == 0)
        return false;
    const ssize_t count = write(connection->outputs[index], held->data, held->len);
    if (count < 0 && errno == EAGAIN)
        return false;
    if (count < 0)
        fd_close(&connection->outputs[index]);
    buf_drop_front(held, count < 0 ? held->len : (size_t)count);
    return true;
}

const struct step_outcome *step_connection_advance(struct step_connection *connection,
                                                   int64_t *next_ms)
{
    await_change(connection->events, 0);
    bool has_moved = true;
    for (int i = 0; i < ROUNDS_MAX && has_moved; i++) {
        has_moved = false;
        if (is_under_way(connection)) {
            put_program(connection);
            has_moved |= link_write(&connection->link);
            has_moved |= hear_server(connection);
        }
        for (size_t j = 0; j < LEN(connection->outputs); j++)
            has_moved |= pass_output(connection, j);
    }
    *next_ms = has_moved ? steady_ms() : INT64_MAX;
    return &connection->outcome;
}

void step_connection_close(struct step_connection *connection, const struct buf *unsent[2])
{
    for (size_t i = 0; i < LEN(connection->outputs); i++) {
        fd_close(&connection->outputs[i]);
        unsent[i] = &connection->held[i];
    }
}
