#include "core/secret/filter.h"

#include <string.h>

#include "core/secret/redact.h"

const char *const data_loss_action_names[DATA_LOSS_ACTION_COUNT] = {"ignore", "report", "redact",
                                                                    "block"};

/* A long line is judged in pieces, each seen with OVERLAP bytes before and after it. */
enum { HELD_MAX = 64 * 1024, OVERLAP = 8 * 1024 };

void secret_filter_free(struct secret_filter *filter)
{
    buf_free(&filter->held);
}

static bool is_blocked(const struct secret_filter *filter)
{
    return filter->action == DATA_LOSS_BLOCK && filter->count > 0;
}

/* Judges the held text up to `end`, and passes it on. */
static void judge(struct secret_filter *filter, size_t end, struct buf *out)
{
    const size_t start = filter->judged;
    const size_t out_start = out->len;
    if (end <= start)
        return;
    if (filter->action != DATA_LOSS_REPORT)
        buf_add(out, filter->held.data + start, end - start);
    filter->judged = end;

    struct secret_search search = {filter->table, buf_bytes(&filter->held)};
    for (struct secret found; secret_search_next(&search, &found) && found.offset < end;) {
        const size_t from = MAX(found.offset, start);
        const size_t to = MIN(found.offset + found.len, end);
        if (to <= from)
            continue;
        filter->count += found.offset >= start || filter->count == 0;
        filter->first_kind = filter->first_kind ? filter->first_kind : found.kind;
        if (filter->action == DATA_LOSS_REDACT)
            memset(out->data + out_start + (from - start), SECRET_MASK, to - from);
        if (filter->action == DATA_LOSS_BLOCK) {
            buf_resize(out, out_start + (from - start));
            return;
        }
    }
}

/* The length of the whole lines in `text`, short of a PEM block that is still open. */
static size_t settled_len(struct bytes text)
{
    static const char begin[] = "-----BEGIN ";
    static const char end[] = "-----END ";
    const char *newline = memrchr(text.data, '\n', text.len);
    const char *limit = newline ? newline + 1 : text.data;
    for (const char *at = text.data; at;) {
        const char *block = memmem(at, (size_t)(limit - at), begin, strlen(begin));
        at = block ? memmem(block, (size_t)(limit - block), end, strlen(end)) : NULL;
        if (block && !at) {
            newline = memrchr(text.data, '\n', (size_t)(block - text.data));
            limit = newline ? newline + 1 : text.data;
        }
    }
    return (size_t)(limit - text.data);
}

static void forget(struct secret_filter *filter, size_t count)
{
    buf_drop_front(&filter->held, count);
    filter->judged -= MIN(filter->judged, count);
}

bool secret_filter_feed(struct secret_filter *filter, struct bytes data, struct buf *out)
{
    if (data.len == 0 || is_blocked(filter))
        return !is_blocked(filter);
    if (filter->action <= DATA_LOSS_REPORT)
        buf_add(out, data.data, data.len);
    if (filter->action == DATA_LOSS_IGNORE)
        return true;

    buf_add(&filter->held, data.data, data.len);
    if (memchr(data.data, '\n', data.len)) {
        const size_t settled = settled_len(buf_bytes(&filter->held));
        judge(filter, settled, out);
        forget(filter, settled);
    }
    if (filter->held.len > HELD_MAX && !is_blocked(filter)) {
        judge(filter, filter->held.len - OVERLAP, out);
        forget(filter, filter->judged - OVERLAP);
    }
    return !is_blocked(filter);
}

bool secret_filter_end(struct secret_filter *filter, struct buf *out)
{
    if (!is_blocked(filter))
        judge(filter, filter->held.len, out);
    forget(filter, filter->held.len);
    return !is_blocked(filter);
}
