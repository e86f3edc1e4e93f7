#include "backend/pod/connection.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "core/os/fd.h"

struct dialogue dialogue_new(const int stdio[3])
{
    return (struct dialogue){
        .link = link_new(-1, -1),
        .input = {CHANNEL_STDIN, stdio[0]},
        .outputs = {{CHANNEL_STDOUT, stdio[1]}, {CHANNEL_STDERR, stdio[2]}},
    };
}

void dialogue_connect(struct dialogue *dialogue, int socket)
{
    link_free(&dialogue->link);
    dialogue->link = link_new(socket, socket);
    dialogue->stage = STAGE_GREETING;
    dialogue->probe = PROBE_NONE;
    dialogue->upshot = UPSHOT_NONE;
}

void dialogue_take_over(struct dialogue *dialogue, struct dialogue *other)
{
    link_free(&dialogue->link);
    dialogue->link = other->link;
    dialogue->hello = other->hello;
    dialogue->stage = other->stage;
    other->link = link_new(-1, -1);
    dialogue_free(other);
}

void dialogue_ballast(struct dialogue *dialogue, struct wire_ballast ballast)
{
    link_put(&dialogue->link, FRAME_BALLAST, 0, NUMBERS(&ballast), (struct bytes){0});
    (void)link_write(&dialogue->link);
    dialogue->awaits_ballast = true;
}

void dialogue_probe(struct dialogue *dialogue, const char *address, int64_t port)
{
    link_put(&dialogue->link, FRAME_PROBE, 0, NUMBERS(&port), bytes_of(address));
    dialogue->probe = PROBE_ASKED;
}

void dialogue_offer(struct dialogue *dialogue, const struct program *program)
{
    dialogue->program = *program;
    dialogue->stage = STAGE_SENDING;
}

static void put_strings_as(struct link *link, enum frame_type type, const struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        link_put(link, type, 0, NULL, 0, bytes_of(list->items[i]));
}

static void send_next_head(struct dialogue *dialogue)
{
    const struct files *files = dialogue->program.files;
    const struct files *inputs = dialogue->program.inputs;
    const size_t count = files->count + inputs->count;
    const bool is_for_links = dialogue->files_passed >= count;
    const size_t at = dialogue->files_passed++ - (is_for_links ? count : 0);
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
    link_put(&dialogue->link, FRAME_FILE, CHANNEL_FILE, NUMBERS(&head), bytes_of(file->path));
    dialogue->content_left = file->content;
}

static void send_next_piece(struct dialogue *dialogue)
{
    const struct program *program = &dialogue->program;
    struct link *link = &dialogue->link;
    struct bytes *left = &dialogue->content_left;
    if (left->len > 0) {
        const struct bytes chunk = {left->data, MIN(left->len, FRAME_CHUNK_BYTES)};
        link_put(link, FRAME_DATA, CHANNEL_FILE, NULL, 0, chunk);
        *left = (struct bytes){left->data + chunk.len, left->len - chunk.len};
    } else if (dialogue->files_passed < 2 * (program->files->count + program->inputs->count)) {
        send_next_head(dialogue);
    } else {
        put_strings_as(link, FRAME_ARGUMENT, &program->argv);
        put_strings_as(link, FRAME_VARIABLE, &program->env);
        link_put(link, FRAME_START, 0, NUMBERS(&program->limits), (struct bytes){0});
        dialogue->stage = STAGE_STARTING;
        dialogue->may_have_run = true;
    }
}

static void conclude(struct dialogue *dialogue, enum upshot upshot)
{
    if (dialogue->stage != STAGE_OVER)
        dialogue->upshot = upshot;
    dialogue->stage = STAGE_OVER;
}

static bool take_hello(struct dialogue *dialogue, struct frame *frame)
{
    struct wire_hello hello;
    if (!frame_take(frame, NUMBERS(&hello)) || hello.version != WIRE_VERSION ||
        hello.memory_cgroup > 2 || hello.cpu_cgroup > 2)
        return false;
    dialogue->hello = hello;
    dialogue->stage = STAGE_GREETED;
    return true;
}

static bool take_failure(struct dialogue *dialogue, struct frame *frame)
{
    if (!frame_take(frame, NUMBERS(&dialogue->failure)) || dialogue->failure.error > WIRE_ERRNO_MAX)
        return false;
    const size_t len = MIN(frame->payload.len, sizeof dialogue->failed_step - 1);
    *(char *)mempcpy(dialogue->failed_step, frame->payload.data, len) = '\0';
    dialogue->may_have_run = false;
    conclude(dialogue, UPSHOT_FAILED);
    return true;
}

static bool is_wait_status(int64_t number)
{
    const int status = (int)(number & 0xffff);
    return status == number &&
           (WIFEXITED(status) || (WIFSIGNALED(status) && WTERMSIG(status) < NSIG));
}

static bool take_end(struct dialogue *dialogue, struct frame *frame)
{
    struct wire_end end;
    if (!frame_take(frame, NUMBERS(&end)) || end.cause == CAUSE_NONE || end.cause >= CAUSE_COUNT ||
        !is_wait_status(end.wait_status))
        return false;
    dialogue->end = end;
    conclude(dialogue, UPSHOT_ENDED);
    return true;
}

static bool take_while_running(struct dialogue *dialogue, struct frame *frame)
{
    if (is_for_tunnel(frame))
        return tunnel_take(&dialogue->tunnel, frame);
    switch (frame->type) {
    case FRAME_DATA:
    case FRAME_CLOSE:
        return receiver_take(&dialogue->outputs[frame->channel == CHANNEL_STDERR], frame);
    case FRAME_ACK:
        return sender_take(&dialogue->input, frame);
    case FRAME_USAGE:
        return frame_take(frame, NUMBERS(&dialogue->usage));
    case FRAME_END:
        return take_end(dialogue, frame);
    default:
        return false;
    }
}

static bool take(struct dialogue *dialogue, struct frame *frame)
{
    if (dialogue->stage == STAGE_GREETING)
        return frame->type == FRAME_HELLO && take_hello(dialogue, frame);
    if (frame->type == FRAME_HEARTBEAT)
        return true;
    if (dialogue->stage == STAGE_RUNNING)
        return take_while_running(dialogue, frame);
    if (frame->type == FRAME_PROBED && dialogue->probe == PROBE_ASKED) {
        dialogue->probe = PROBE_ANSWERED;
        return frame_take(frame, NUMBERS(&dialogue->probe_error));
    }
    if (frame->type == FRAME_BALLASTED && dialogue->awaits_ballast) {
        dialogue->awaits_ballast = false;
        return true;
    }
    if (frame->type == FRAME_FAILED)
        return take_failure(dialogue, frame);
    if (frame->type != FRAME_STARTED || dialogue->stage != STAGE_STARTING)
        return false;
    dialogue->stage = STAGE_RUNNING;
    return true;
}

enum upshot link_trouble(const struct link *link)
{
    if (link->is_garbled)
        return UPSHOT_GARBLED;
    return link->is_closed ? UPSHOT_CUT : link_is_silent(link) ? UPSHOT_SILENT : UPSHOT_NONE;
}

static bool listen_to_agent(struct dialogue *dialogue)
{
    struct link *link = &dialogue->link;
    const bool has_read = link_read(link);
    for (struct frame frame; dialogue->stage != STAGE_OVER && link_next(link, &frame);)
        if (!take(dialogue, &frame))
            conclude(dialogue, UPSHOT_GARBLED);
    const enum upshot trouble = link_trouble(link);
    /* A start may be slow. */
    if (trouble && (trouble != UPSHOT_SILENT || dialogue->stage != STAGE_GREETING))
        conclude(dialogue, trouble);
    return has_read;
}

int64_t dialogue_advance(struct dialogue *dialogue)
{
    struct link *link = &dialogue->link;
    if (dialogue->stage == STAGE_OVER)
        return INT64_MAX;
    bool has_moved = listen_to_agent(dialogue);
    if (dialogue->stage == STAGE_OVER)
        return 0;

    const int64_t heartbeat_ms = link_keep_alive(link);
    while (dialogue->stage == STAGE_SENDING && !link_is_busy(link))
        send_next_piece(dialogue);
    if (dialogue->stage == STAGE_RUNNING)
        has_moved |= sender_move(&dialogue->input, link);
    for (size_t i = 0; i < LEN(dialogue->outputs); i++)
        has_moved |= receiver_move(&dialogue->outputs[i], link);
    has_moved |= tunnel_move(&dialogue->tunnel, link);
    has_moved |= link_write(link);
    return has_moved ? 0 : heartbeat_ms;
}

int64_t dialogue_linger(struct dialogue *dialogue)
{
    if (dialogue->upshot != UPSHOT_ENDED)
        return INT64_MAX;
    const int64_t heartbeat_ms = link_keep_alive(&dialogue->link);
    return link_write(&dialogue->link) ? 0 : heartbeat_ms;
}

void dialogue_stop(struct dialogue *dialogue)
{
    link_put_plain(&dialogue->link, FRAME_STOP);
}

void dialogue_free(struct dialogue *dialogue)
{
    link_free(&dialogue->link);
    tunnel_free(&dialogue->tunnel);
    fd_close(&dialogue->input.from);
    for (size_t i = 0; i < LEN(dialogue->outputs); i++) {
        fd_close(&dialogue->outputs[i].to);
        buf_free(&dialogue->outputs[i].held);
    }
}
