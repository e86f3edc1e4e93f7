/* The program's output, so far and as it comes. It has passed the run's own filters. */
#include <inttypes.h>
#include <stdlib.h>

#include "run/attach/attachment.h"
#include "run/supervise/streams.h"

enum {
    HISTORY_MAX = 1024 * 1024, /* of a stream that its run does not keep whole */
    BACKLOG_MIN = 8 * 1024 * 1024,
};

static enum attach_frame_type type_of(size_t stream)
{
    return stream ? ATTACH_STDERR : ATTACH_STDOUT;
}

void history_add(struct attach_server *server, const struct streams *streams, size_t stream,
                 struct bytes data)
{
    struct attach_history *history = &server->history[stream];
    if (streams->relay.keeps_copy && streams->is_bounded && !streams->truncates) {
        history->whole = &streams->outputs[stream].kept;
        return;
    }
    if (!history->clip.head_max)
        history->clip = clip_open(HISTORY_MAX, &server->job->policy->data_loss.table);
    clip_add(&history->clip, data);
}

void attach_server_inherit(struct attach_server *kept, struct attach_server *run)
{
    for (size_t i = 0; i < LEN(run->history); i++) {
        const struct attach_history *from = &run->history[i];
        struct buf *text = pool_alloc(kept->job->pool, 1, sizeof *text);
        if (from->whole)
            buf_add(text, from->whole->data, from->whole->len);
        else if (from->clip.total > 0)
            clip_write(&from->clip, HISTORY_MAX, text);
        pool_adopt(kept->job->pool, text->data, free);
        kept->history[i].whole = text;
    }
}

void follow_begin(struct attachment *attachment)
{
    const struct attach_server *server = attachment->server;
    for (size_t i = 0; i < LEN(server->history); i++) {
        const struct attach_history *history = &server->history[i];
        AUTO_BUF struct buf clipped = {0};
        if (history->clip.total > 0)
            clip_write(&history->clip, HISTORY_MAX, &clipped);
        attach_put_stream(&attachment->client.outbox, type_of(i),
                          buf_bytes(history->whole ?: &clipped));
    }
    const int64_t limit = server->job->request.limits.of[LIMIT_OUTPUT];
    attachment->backlog_max = (size_t)limit + BACKLOG_MIN;
    attachment->stage = ATTACHMENT_FOLLOWING;
    if (server->target == TARGET_KEPT)
        follow_end(attachment);
}

static void tell_of_gap(struct attachment *attachment)
{
    AUTO_BUF struct buf notice = {0};
    if (attachment->left_out == 0)
        return;
    buf_printf(&notice, "%" PRId64 " bytes are left out here, since they were not read in time",
               attachment->left_out);
    attach_put(&attachment->client.outbox, ATTACH_NOTICE, buf_bytes(&notice));
    attachment->left_out = 0;
}

/* After a gap it waits until the reader has caught up by half, so that gaps are few. */
void follow_add(struct attachment *attachment, size_t stream, struct bytes data)
{
    const size_t backlog_max = attachment->backlog_max / (attachment->left_out ? 2 : 1);
    if (channel_backlog(&attachment->client) > backlog_max) {
        attachment->left_out += (int64_t)data.len;
        return;
    }
    tell_of_gap(attachment);
    attach_put_stream(&attachment->client.outbox, type_of(stream), data);
    attachment->server->tap.next_ms = 0;
}

void follow_end(struct attachment *attachment)
{
    const struct result *result = attachment->server->job->result;
    tell_of_gap(attachment);
    attachment_end(attachment, 0,
                   pool_printf(&attachment->pool, "%s: %s", status_names[result_status(result)],
                               result->ending.message));
}
