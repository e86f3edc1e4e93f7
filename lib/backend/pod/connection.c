#include "backend/pod/connection.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"

struct agent_connection connection_new(const int stdio[3])
{
    return (struct agent_connection){
        .link = link_new(-1, -1),
        .input = {CHANNEL_STDIN, stdio[0]},
        .outputs = {{CHANNEL_STDOUT, stdio[1]}, {CHANNEL_STDERR, stdio[2]}},
        .attached.first_channel = CHANNEL_ATTACH - CHANNEL_TUNNEL,
    };
}

void connection_connect(struct agent_connection *connection, int socket)
{
    link_free(&connection->link);
    connection->link = link_new(socket, socket);
    connection->stage = STAGE_GREETING;
    connection->probe = PROBE_NONE;
    connection->stream_end = STREAM_OPEN;
}

void connection_ask(struct agent_connection *connection, enum frame_type type, const void *numbers,
                    size_t size)
{
    link_put(&connection->link, type, 0, numbers, size, (struct bytes){0});
    (void)link_write(&connection->link);
    connection->awaits_answer = true;
}

bool connection_await_answer(struct agent_connection *connection, int epoll, struct error *err)
{
    enum { ANSWER_MS = 2000 };
    const int64_t deadline_ms = steady_ms() + ANSWER_MS;
    int64_t next_ms = connection_advance(connection);
    while (connection->stage != STAGE_OVER && connection->awaits_answer &&
           steady_ms() < deadline_ms && !cancel_cause()) {
        await_change(epoll, MIN(next_ms, deadline_ms));
        next_ms = connection_advance(connection);
    }
    return connection->stream_end == STREAM_ENDED ||
           (!connection->stream_end && !connection->awaits_answer) ||
           fail(err, REASON_CLUSTER_UNREACHABLE, "its agent did not answer");
}

void connection_probe(struct agent_connection *connection, const char *address, int64_t port)
{
    link_put(&connection->link, FRAME_PROBE, 0, NUMBERS(&port), bytes_of(address));
    connection->probe = PROBE_ASKED;
}

static void send_next_head(struct agent_connection *connection)
{
    const struct files *files = connection->program.files;
    const struct files *inputs = connection->program.inputs;
    const size_t count = files->count + inputs->count;
    const bool is_for_links = connection->files_passed >= count;
    const size_t at = connection->files_passed++ - (is_for_links ? count : 0);
    const bool is_input = at >= files->count;
    const struct file *file = is_input ? &inputs->items[at - files->count] : &files->items[at];
    if ((file->kind == FILE_LINK) != is_for_links)
        return;
    const struct timespec time = file_stamp_time(&file->stamp);
    const struct wire_file head = {file_mode(file, is_input),
                                   (int64_t)file->content.len,
                                   file->kind,
                                   file->stamp.is_set,
                                   time.tv_sec,
                                   time.tv_nsec};
    link_put(&connection->link, FRAME_FILE, is_input ? CHANNEL_INPUT : CHANNEL_FILE, NUMBERS(&head),
             bytes_of(file->path));
    connection->content_left = file->content;
}

/* Returns whether that was the last, which ends in a frame of the type `last`. */
static bool send_next_piece(struct agent_connection *connection, enum frame_type last)
{
    const struct pod_program *program = &connection->program;
    struct link *link = &connection->link;
    struct bytes *left = &connection->content_left;
    if (left->len > 0) {
        const struct bytes chunk = {left->data, MIN(left->len, FRAME_CHUNK_BYTES)};
        link_put(link, FRAME_DATA, CHANNEL_FILE, NULL, 0, chunk);
        *left = (struct bytes){left->data + chunk.len, left->len - chunk.len};
        return false;
    }
    if (connection->files_passed < 2 * (program->files->count + program->inputs->count)) {
        send_next_head(connection);
        return false;
    }
    link_put_each(link, FRAME_ARGUMENT, 0, &program->argv);
    link_put_each(link, FRAME_VARIABLE, 0, &program->env);
    link_put(link, last, 0, NUMBERS(&program->limits), (struct bytes){0});
    return true;
}

void connection_preload(struct agent_connection *connection, const struct pod_program *program)
{
    connection->program = *program;
    while (!send_next_piece(connection, FRAME_PRELOAD))
        continue;
    connection->program = (struct pod_program){0};
    connection->files_passed = 0;
    connection->preload = PRELOAD_ASKED;
}

static void send_program(struct agent_connection *connection)
{
    while (connection->stage == STAGE_SENDING && !connection->is_frozen &&
           !link_is_busy(&connection->link))
        if (send_next_piece(connection, FRAME_START)) {
            connection->stage = STAGE_STARTING;
            connection->may_have_run = true;
        }
}

void connection_conclude(struct agent_connection *connection, enum stream_end stream_end)
{
    if (connection->stage != STAGE_OVER)
        connection->stream_end = stream_end;
    connection->stage = STAGE_OVER;
}

static bool take_hello(struct agent_connection *connection, struct frame *frame)
{
    struct wire_hello hello;
    if (!frame_take(frame, NUMBERS(&hello)) || hello.version != WIRE_VERSION ||
        hello.memory_cgroup > 2 || hello.cpu_cgroup > 2)
        return false;
    connection->hello = hello;
    connection->stage = STAGE_GREETED;
    return true;
}

static void keep_failure_text(struct agent_connection *connection, struct bytes text)
{
    const size_t len = MIN(text.len, sizeof connection->failure_text - 1);
    *(char *)mempcpy(connection->failure_text, text.data, len) = '\0';
}

static void conclude_with_failure(struct agent_connection *connection, struct bytes text)
{
    keep_failure_text(connection, text);
    connection->may_have_run = false;
    connection_conclude(connection, STREAM_FAILED);
}

static bool take_failure(struct agent_connection *connection, struct frame *frame)
{
    if (!frame_take(frame, NUMBERS(&connection->failure)) ||
        connection->failure.error > WIRE_ERRNO_MAX)
        return false;
    if (connection->stage == STAGE_RUNNING) /* of a step, and FRAME_END follows */
        keep_failure_text(connection, frame->payload);
    else
        conclude_with_failure(connection, frame->payload);
    return true;
}

static bool is_wait_status(int64_t number)
{
    const int status = (int)(number & 0xffff);
    return status == number &&
           (WIFEXITED(status) || (WIFSIGNALED(status) && WTERMSIG(status) < NSIG));
}

static bool take_preload_failure(struct agent_connection *connection, struct frame *frame)
{
    struct wire_preload_failure failure;
    if (connection->preload == PRELOAD_NONE || !frame_take(frame, NUMBERS(&failure)) ||
        failure.fault == PRELOAD_NO_FAULT || failure.fault >= PRELOAD_FAULT_COUNT ||
        !is_wait_status(failure.wait_status))
        return false;
    connection->preload_failure = failure;
    conclude_with_failure(connection, frame->payload);
    return true;
}

static bool take_end(struct agent_connection *connection, struct frame *frame)
{
    struct wire_end end;
    if (!frame_take(frame, NUMBERS(&end)) || end.cause == CAUSE_NONE || end.cause >= CAUSE_COUNT ||
        !is_wait_status(end.wait_status))
        return false;
    connection->end = end;
    connection_conclude(connection, STREAM_ENDED);
    return true;
}

static void set_pace(struct agent_connection *connection)
{
    const struct connection_steps *steps = &connection->steps;
    const bool is_attentive = steps->phase == STEP_PHASE_AWAKE && steps->unanswered == 0;
    connection->link.heartbeat_ms =
        steps->phase == STEP_PHASE_IDLE ? WIRE_IDLE_HEARTBEAT_MS : WIRE_HEARTBEAT_MS;
    connection->link.silence_ms = is_attentive ? WIRE_SILENCE_MS : steps->patience_ms;
}

static void send_for_steps(struct agent_connection *connection, enum frame_type type,
                           const void *numbers, size_t size)
{
    link_put(&connection->link, type, 0, numbers, size, (struct bytes){0});
    (void)link_write(&connection->link);
    set_pace(connection);
}

void connection_begin_step(struct agent_connection *connection, const struct wire_step *step)
{
    connection->steps.phase = STEP_PHASE_AWAKE;
    connection->steps.unanswered++;
    connection->usage = (struct wire_usage){0};
    connection->program.limits.pids = step->pids;
    send_for_steps(connection, FRAME_BEGIN_STEP, NUMBERS(step));
}

void connection_end_step(struct agent_connection *connection)
{
    tunnel_free(&connection->tunnel);
    connection->steps.phase = STEP_PHASE_ENDING;
    send_for_steps(connection, FRAME_END_STEP, NULL, 0);
}

void connection_mark_stored(struct agent_connection *connection)
{
    connection->steps.unanswered++;
    send_for_steps(connection, FRAME_MARK, NULL, 0);
}

static bool take_for_steps(struct agent_connection *connection, struct frame *frame)
{
    struct connection_steps *steps = &connection->steps;
    if (frame->type == FRAME_FAILED)
        return steps->unanswered > 0 && take_failure(connection, frame);
    if (frame->type == FRAME_DONE && steps->unanswered > 0)
        steps->unanswered--;
    else if (frame->type == FRAME_IDLE && steps->phase == STEP_PHASE_ENDING &&
             steps->unanswered == 0 && frame_take(frame, NUMBERS(&steps->idle)))
        steps->phase = STEP_PHASE_IDLE;
    else
        return false;
    set_pace(connection);
    return true;
}

static bool take_while_running(struct agent_connection *connection, struct frame *frame)
{
    /* Those that were on their way as a step ended lead nowhere. */
    if (is_for_tunnel(frame))
        return connection->steps.phase == STEP_PHASE_ENDING ||
               tunnel_take(&connection->tunnel, frame);
    switch (frame->type) {
    case FRAME_DATA:
    case FRAME_CLOSE:
        return receiver_take(&connection->outputs[frame->channel == CHANNEL_STDERR], frame);
    case FRAME_ACK:
        return sender_take(&connection->input, frame);
    case FRAME_USAGE:
        return frame_take(frame, NUMBERS(&connection->usage));
    case FRAME_END:
        return take_end(connection, frame);
    default:
        return take_for_steps(connection, frame);
    }
}

static bool take(struct agent_connection *connection, struct frame *frame)
{
    if (connection->stage == STAGE_GREETING && frame->type == FRAME_KEY)
        return link_take_key(&connection->link, frame) && link_send_key(&connection->link);
    if (connection->stage == STAGE_GREETING)
        return frame->type == FRAME_HELLO && take_hello(connection, frame);
    if (frame->type == FRAME_HEARTBEAT)
        return true;
    if (is_for_attached(frame))
        return tunnel_take(&connection->attached, frame);
    if (frame->type == FRAME_DONE && connection->awaits_answer) {
        connection->awaits_answer = false;
        return true;
    }
    if (frame->type == FRAME_DONE && connection->preload == PRELOAD_ASKED) {
        connection->preload = PRELOAD_ANSWERED;
        return true;
    }
    if (frame->type == FRAME_PROBED && connection->probe == PROBE_ASKED) {
        connection->probe = PROBE_ANSWERED;
        return frame_take(frame, NUMBERS(&connection->probe_error));
    }
    if (connection->stage == STAGE_RUNNING)
        return take_while_running(connection, frame);
    if (frame->type == FRAME_FAILED)
        return take_failure(connection, frame);
    if (frame->type == FRAME_PRELOAD_FAILED)
        return take_preload_failure(connection, frame);
    if (frame->type != FRAME_STARTED || connection->stage != STAGE_STARTING)
        return false;
    connection->stage = STAGE_RUNNING;
    return true;
}

void connection_take(struct agent_connection *connection, struct frame *frame)
{
    if (!take(connection, frame))
        connection_conclude(connection, STREAM_GARBLED);
}

enum stream_end link_trouble(const struct link *link)
{
    if (link->is_garbled)
        return STREAM_GARBLED;
    return link->is_closed ? STREAM_CUT : link_is_silent(link) ? STREAM_SILENT : STREAM_OPEN;
}

static bool listen_to_agent(struct agent_connection *connection)
{
    struct link *link = &connection->link;
    const bool has_read = link_read(link);
    for (struct frame frame; connection->stage != STAGE_OVER && link_next(link, &frame);)
        connection_take(connection, &frame);
    const enum stream_end trouble = link_trouble(link);
    /* A start may be slow. */
    if (trouble && (trouble != STREAM_SILENT || connection->stage != STAGE_GREETING))
        connection_conclude(connection, trouble);
    return has_read;
}

int64_t connection_advance(struct agent_connection *connection)
{
    struct link *link = &connection->link;
    if (connection->stage == STAGE_OVER)
        return INT64_MAX;
    bool has_moved = listen_to_agent(connection);
    has_moved |= tunnel_move(&connection->attached, link);
    /* What is left in `held` reaches a run as `unsent`, but a step has only the pipe. */
    if (connection->stage == STAGE_OVER && connection->program.limits.is_live)
        (void)receiver_move(&connection->outputs[0], link);
    if (connection->stage == STAGE_OVER)
        return 0;

    const int64_t heartbeat_ms = link_keep_alive(link);
    send_program(connection);
    if (connection->stage == STAGE_RUNNING)
        has_moved |= sender_move(&connection->input, link);
    for (size_t i = 0; i < LEN(connection->outputs); i++)
        has_moved |= receiver_move(&connection->outputs[i], link);
    has_moved |= tunnel_move(&connection->tunnel, link);
    has_moved |= link_write(link);
    return has_moved ? 0 : heartbeat_ms;
}

int64_t connection_linger(struct agent_connection *connection)
{
    if (connection->stream_end != STREAM_ENDED)
        return INT64_MAX;
    const int64_t heartbeat_ms = link_keep_alive(&connection->link);
    return link_write(&connection->link) ? 0 : heartbeat_ms;
}

void connection_free(struct agent_connection *connection)
{
    link_free(&connection->link);
    tunnel_free(&connection->tunnel);
    tunnel_free(&connection->attached);
    fd_close(&connection->input.from);
    for (size_t i = 0; i < LEN(connection->outputs); i++) {
        fd_close(&connection->outputs[i].to);
        buf_free(&connection->outputs[i].held);
    }
}
