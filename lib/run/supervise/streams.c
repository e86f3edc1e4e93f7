#include "run/supervise/streams.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"
#include "core/os/sink.h"
#include "run/supervise/report.h"
#include "run/supervise/tap.h"

enum { CHUNK = 64 * 1024, HURRY_MS = 100 };

static void end_input_if_done(struct inflow *input)
{
    if (input->pending.len == 0 && input->from < 0)
        fd_close(&input->to);
}

static bool is_clipping(const struct streams *streams)
{
    return streams->truncates && (streams->relay.keeps_copy || streams->is_bounded);
}

bool streams_open(struct streams *streams, const struct job *job, int stdio[3], struct error *err)
{
    const struct relay relay = streams->relay;
    *streams = (struct streams){
        .relay = relay,
        .tap = job->tap,
        .input = {-1, relay.input, job->request.standard_input},
        .outputs = {{-1, relay.output}, {-1, relay.errors}},
        .is_bounded = relay.output < 0 || !job->contract->is_default[LIMIT_OUTPUT],
        .truncates = job->request.truncates_output,
        .limit = job->request.limits.of[LIMIT_OUTPUT],
        .hurry_ms = INT64_MAX,
    };
    if (job->resources.stdin_file.len > 0)
        streams->input = (struct inflow){-1, -1};
    int *const ends[] = {&streams->input.to, &streams->outputs[0].from, &streams->outputs[1].from};
    stdio[0] = stdio[1] = stdio[2] = -1;
    if (!stdio_pipes_open(ends, stdio)) {
        error_set_errno(err, REASON_ISOLATION, "cannot make the program's pipes");
        for (size_t i = 0; i < LEN(ends); i++) {
            fd_close(ends[i]);
            fd_close(&stdio[i]);
        }
        return false;
    }
    streams->outputs[0].filter = streams->outputs[1].filter = output_filter_open(job);
    if (is_clipping(streams))
        streams->outputs[0].clip = streams->outputs[1].clip =
            clip_open((size_t)streams->limit, &job->policy->data_loss.table);
    if (relay.keeps_copy)
        streams->outputs[job->resources.merges_output ? 0 : 1].recent.tail_max =
            report_errors_wanted(job);
    end_input_if_done(&streams->input);
    return true;
}

/* Each stream waits either to be read or to be written, so a slow side holds back the other. */
void streams_want(const struct streams *streams, struct pollfd fds[STREAMS_POLL_COUNT])
{
    const struct inflow *input = &streams->input;
    fds[0] = input->pending.len || input->peek.copied ? (struct pollfd){input->to, POLLOUT}
                                                      : (struct pollfd){input->from, POLLIN};
    for (size_t i = 0; i < 2; i++) {
        const struct outflow *output = &streams->outputs[i];
        fds[1 + i] = output->pending.len ? (struct pollfd){output->to, POLLOUT}
                                         : (struct pollfd){output->from, POLLIN};
    }
}

static bool is_passing(ssize_t count)
{
    return count < 0 && (errno == EAGAIN || errno == EINTR);
}

static void move_peeked_input(struct inflow *input)
{
    if (!input->peek.copied)
        peek_copy(&input->peek, input->from, input->to);
    else if (!peek_finish(&input->peek, input->from, input->to))
        input->from = -1;
    end_input_if_done(input);
}

static void move_input(struct inflow *input)
{
    struct bytes *pending = &input->pending;
    ssize_t count = pending->len ? write(input->to, pending->data, MIN(pending->len, CHUNK))
                                 : read(input->from, buf_reserve(&input->chunk, CHUNK), CHUNK);
    if (count > 0 && pending->len) {
        *pending = (struct bytes){pending->data + count, pending->len - (size_t)count};
    } else if (count > 0) {
        *pending = (struct bytes){input->chunk.data, (size_t)count};
    } else if (!is_passing(count)) { /* the end, or the program has closed its side */
        *pending = (struct bytes){0};
        input->from = -1;
    }
    end_input_if_done(input);
}

static void queue_escaped(struct outflow *output, size_t len)
{
    text_add_escaped(&output->pending, (struct bytes){output->unescaped.data, len},
                     KEEP_LINE_BREAKS);
    buf_drop_front(&output->unescaped, len);
}

static void relay_output(const struct streams *streams, struct outflow *output, struct bytes data)
{
    if (output->to < 0 || data.len == 0)
        return;
    output->relayed += data.len;
    output->is_in_line = data.data[data.len - 1] != '\n';
    if (output->escape_filter) {
        escape_filter_feed(output->escape_filter, data, &output->pending);
        return;
    }
    buf_add(streams->relay.escapes ? &output->unescaped : &output->pending, data.data, data.len);
    if (output->unescaped.len > 0)
        queue_escaped(output, utf8_whole_len(buf_bytes(&output->unescaped)));
}

static void accept_output(struct streams *streams, struct outflow *output, struct bytes data)
{
    if (data.len == 0)
        return;
    size_t within = (size_t)MIN((int64_t)data.len, MAX(streams->limit - streams->total, 0));
    streams->total += (int64_t)data.len;
    clip_add(&output->recent, data);
    if (streams->tap)
        streams->tap->take_output(
            streams->tap, streams, (size_t)(output - streams->outputs),
            (struct bytes){data.data,
                           streams->is_bounded && !streams->truncates ? within : data.len});
    if (streams->truncates) {
        /* What is relayed cannot be taken back, and a stream is sure of only half of the limit. */
        within = MIN(data.len, clip_sure_len((size_t)streams->limit / 2) - output->relayed);
        clip_add(&output->clip, data);
    } else if (streams->relay.keeps_copy) {
        buf_add(&output->kept, data.data, within);
    }
    relay_output(streams, output,
                 (struct bytes){data.data, streams->is_bounded ? within : data.len});
}

/* Before the limit cuts it, which could leave half of a secret. */
static void filter_output(struct streams *streams, struct outflow *output, struct bytes data)
{
    AUTO_BUF struct buf filtered = {0};
    if (output->filter.is_needed) {
        output_filter_feed(&output->filter, data, &filtered);
        data = buf_bytes(&filtered);
        if (output->to >= 0)
            streams->hurry_ms = MIN(streams->hurry_ms, steady_ms() + HURRY_MS);
        output->heard_ms = steady_ms();
    }
    accept_output(streams, output, data);
}

static void release_held(struct streams *streams, struct outflow *output,
                         void (*release)(struct output_filter *filter, struct buf *out))
{
    AUTO_BUF struct buf filtered = {0};
    if (output->filter.is_needed)
        release(&output->filter, &filtered);
    accept_output(streams, output, buf_bytes(&filtered));
}

/* An output is silent only if the program is, and not because its reader is slow. */
static void hurry_silent_outputs(struct streams *streams)
{
    const int64_t now = steady_ms();
    streams->hurry_ms = INT64_MAX;
    for (struct outflow *output = streams->outputs; output < streams->outputs + 2; output++) {
        if (output->pending.len > 0)
            output->heard_ms = now;
        if (now - output->heard_ms >= HURRY_MS)
            release_held(streams, output, output_filter_hurry);
        else
            streams->hurry_ms = MIN(streams->hurry_ms, output->heard_ms + HURRY_MS);
    }
}

/* Returns how much was read. */
static size_t take_output(struct streams *streams, struct outflow *output)
{
    ssize_t count = read(output->from, buf_reserve(&streams->chunk, CHUNK), CHUNK);
    if (count <= 0) {
        if (!is_passing(count))
            fd_close(&output->from);
        return 0;
    }
    filter_output(streams, output, (struct bytes){streams->chunk.data, (size_t)count});
    return (size_t)count;
}

static void give_output(struct outflow *output)
{
    ssize_t count = sink_write_some(output->to, buf_bytes(&output->pending));
    if (count < 0) {
        output->write_error = errno;
        output->to = -1;
        cancel_raise(CANCEL_OUTPUT_CLOSED);
    }
    output->heard_ms = steady_ms();
    buf_drop_front(&output->pending, count < 0 ? output->pending.len : (size_t)count);
}

void streams_move(struct streams *streams, const struct pollfd fds[STREAMS_POLL_COUNT])
{
    if (fds[0].revents)
        (streams->input.peek.is_active ? move_peeked_input : move_input)(&streams->input);
    for (size_t i = 0; i < 2; i++) {
        struct outflow *output = &streams->outputs[i];
        if (fds[1 + i].revents && output->pending.len == 0)
            take_output(streams, output);
        if (fds[1 + i].revents && output->pending.len > 0)
            give_output(output);
    }
    if (steady_ms() >= streams->hurry_ms)
        hurry_silent_outputs(streams);
}

/* Only what is there now, in case a process would not die. A pty does not count all that it has. */
static void take_waiting_output(struct streams *streams, struct outflow *output)
{
    int left = 0;
    if (output->from >= 0 && (output->is_pty || ioctl(output->from, FIONREAD, &left) != 0))
        left = (int)MIB;
    for (size_t count = 1; left > 0 && count > 0; left -= (int)count)
        count = take_output(streams, output);
}

bool streams_push(struct streams *streams, struct outflow *output)
{
    if (output->pending.len == 0)
        take_waiting_output(streams, output);
    if (output->pending.len > 0)
        give_output(output);
    return output->pending.len == 0;
}

void streams_flush(struct streams *streams, struct outflow *output)
{
    take_waiting_output(streams, output);
    if (output->pending.len > 0 && !sink_write_all(output->to, buf_bytes(&output->pending)))
        output->write_error = errno;
    buf_drop_front(&output->pending, output->pending.len);
}

static void drain_output(struct streams *streams, struct outflow *output, const struct buf *unsent)
{
    take_waiting_output(streams, output);
    fd_close(&output->from);
    if (unsent)
        filter_output(streams, output, buf_bytes(unsent));
    release_held(streams, output, output_filter_end);
}

/* A stream has half of the limit, and whatever the other leaves of its own half. */
static void cut_outputs(struct streams *streams)
{
    const int64_t halves[] = {streams->limit - streams->limit / 2, streams->limit / 2};
    for (size_t i = 0; i < LEN(streams->outputs); i++) {
        struct outflow *output = &streams->outputs[i];
        const int64_t others = MIN(streams->outputs[1 - i].clip.total, halves[1 - i]);
        output->clip.shown = streams->is_bounded ? output->relayed : 0;
        clip_write(&output->clip, (size_t)(streams->limit - others), &output->kept);
        if (streams->is_bounded)
            relay_output(streams, output,
                         (struct bytes){buf_text(&output->kept) + output->relayed,
                                        output->kept.len - output->relayed});
        clip_free(&output->clip);
    }
}

static void queue_rest(struct outflow *output)
{
    if (output->unescaped.len > 0 && output->to >= 0)
        queue_escaped(output, output->unescaped.len);
}

void streams_drain(struct streams *streams, const struct job *job,
                   const struct buf *const unsent[2])
{
    for (size_t i = 0; i < LEN(streams->outputs); i++)
        drain_output(streams, &streams->outputs[i], unsent[i]);
    if (is_clipping(streams))
        cut_outputs(streams);
    for (struct outflow *output = streams->outputs; output < streams->outputs + 2; output++) {
        queue_rest(output);
        if (output->pending.len > 0) /* what the reader has room for need not wait for clean-up */
            give_output(output);
    }
    output_filter_close(&streams->outputs[0].filter, job, "stdout");
    output_filter_close(&streams->outputs[1].filter, job, "stderr");
    if (streams->input.peek.copied)
        move_peeked_input(&streams->input);
    fd_close(&streams->input.to);
}

bool streams_overflowed(const struct streams *streams)
{
    return streams->is_bounded && !streams->truncates && streams->total > streams->limit;
}

bool streams_are_cut(const struct streams *streams)
{
    return streams_blocked_kind(streams) ||
           ((streams->is_bounded || streams->relay.keeps_copy) && streams->total > streams->limit);
}

void streams_recent_errors(const struct streams *streams, struct buf *out)
{
    for (size_t i = 0; i < LEN(streams->outputs); i++) /* only one keeps any */
        clip_write_tail(&streams->outputs[i].recent, out);
}

const char *streams_blocked_kind(const struct streams *streams)
{
    for (size_t i = 0; i < 2; i++)
        if (output_filter_has_blocked(&streams->outputs[i].filter))
            return streams->outputs[i].filter.filter.first_kind;
    return NULL;
}

/* On a line of its own. */
static void relay_value(struct streams *streams, struct bytes value)
{
    struct outflow *output = &streams->outputs[0];
    if (!value.data || output->to < 0)
        return;
    relay_output(streams, output, bytes_of(output->is_in_line ? "\n" : ""));
    relay_output(streams, output, value);
    relay_output(streams, output, bytes_of(output->is_in_line ? "\n" : ""));
}

bool streams_close(struct streams *streams, const struct job *job)
{
    int lost = 0;
    relay_value(streams, job->result->value);
    for (struct outflow *output = streams->outputs; output < streams->outputs + 2; output++) {
        if (output->pending.len > 0 && !sink_write_all(output->to, buf_bytes(&output->pending)))
            output->write_error = errno;
        lost = lost ? lost : output->write_error;
        buf_free(&output->pending);
        buf_free(&output->unescaped);
        clip_free(&output->recent);
    }
    buf_free(&streams->input.chunk);
    buf_free(&streams->chunk);
    job->result->standard_output = buf_keep(&streams->outputs[0].kept, job->pool);
    job->result->standard_error = buf_keep(&streams->outputs[1].kept, job->pool);
    errno = lost;
    return !lost;
}
