#include "run/supervise/clip.h"

#include <inttypes.h>
#include <string.h>

enum { LINE_REACH_MAX = 512, CONTINUATION_MAX = 3 };

struct clip clip_open(size_t limit)
{
    return (struct clip){limit / 2, limit - limit / 2};
}

void clip_free(struct clip *clip)
{
    buf_free(&clip->head);
    buf_free(&clip->tail);
}

/* Returns what did not fit. */
static struct bytes fill(struct buf *buf, size_t max, struct bytes data)
{
    const size_t len = MIN(data.len, max - buf->len);
    if (len == 0)
        return data;
    buf_add(buf, data.data, len);
    return (struct bytes){data.data + len, data.len - len};
}

void clip_add(struct clip *clip, struct bytes data)
{
    clip->total += (int64_t)data.len;
    data = fill(&clip->tail, clip->tail_max, fill(&clip->head, clip->head_max, data));
    for (size_t at = data.len - MIN(data.len, clip->tail_max); at < data.len;) {
        const size_t len = MIN(data.len - at, clip->tail_max - clip->oldest);
        memcpy(clip->tail.data + clip->oldest, data.data + at, len);
        clip->oldest = (clip->oldest + len) % clip->tail_max;
        at += len;
    }
}

void clip_write_tail(const struct clip *clip, struct buf *out)
{
    buf_add(out, buf_text(&clip->tail) + clip->oldest, clip->tail.len - clip->oldest);
    buf_add(out, buf_text(&clip->tail), clip->oldest);
}

/* How much of a piece of `len` bytes may be given up for whole lines. */
static size_t line_reach(size_t len)
{
    return MIN(len / 4, LINE_REACH_MAX);
}

size_t clip_sure_len(size_t limit)
{
    const size_t len = limit / 2 - line_reach(limit / 2);
    return len - MIN(len, CONTINUATION_MAX);
}

static bool is_continuation(char byte)
{
    return ((uint8_t)byte & 0xc0) == 0x80;
}

/* Where the start that is kept ends: at `len`, or a little before. */
static size_t head_end(const char *text, size_t len)
{
    const size_t reach = line_reach(len);
    const char *newline = memrchr(text + len - reach, '\n', reach);
    if (newline)
        return (size_t)(newline - text) + 1;
    for (size_t back = 1; back <= MIN(len, CONTINUATION_MAX); back++) {
        const uint8_t byte = (uint8_t)text[len - back];
        const size_t width = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc0 ? 2 : 1;
        if (!is_continuation((char)byte))
            return width > back ? len - back : len;
    }
    return len;
}

/* How much of the front of the end that is kept has to go. */
static size_t tail_start(const char *text, size_t len)
{
    const char *newline = memchr(text, '\n', line_reach(len));
    if (newline)
        return (size_t)(newline - text) + 1;
    size_t start = 0;
    while (start < MIN(len, CONTINUATION_MAX) && is_continuation(text[start]))
        start++;
    return start;
}

void clip_write(const struct clip *clip, size_t limit, struct buf *out)
{
    if (clip->total <= (int64_t)limit) {
        buf_add(out, buf_text(&clip->head), clip->head.len);
        clip_write_tail(clip, out);
        return;
    }
    /* With a lower limit than it was opened for, the end can reach back into the head. */
    const size_t wanted = limit - limit / 2;
    const size_t from_head = wanted - MIN(wanted, clip->tail.len);
    AUTO_BUF struct buf end = {0};
    buf_add(&end, buf_text(&clip->head) + clip->head.len - from_head, from_head);
    clip_write_tail(clip, &end);
    const char *tail = buf_text(&end) + end.len - wanted;
    const size_t skipped = tail_start(tail, wanted);

    const char *head = buf_text(&clip->head);
    const size_t head_len = head_end(head, limit / 2);
    const int64_t missing = clip->total - (int64_t)(head_len + wanted - skipped);
    buf_add(out, head, head_len);
    buf_printf(out, "%s[... %" PRId64 " byte%s omitted ...]\n",
               head_len > 0 && head[head_len - 1] != '\n' ? "\n" : "", missing,
               missing == 1 ? "" : "s");
    buf_add(out, tail + skipped, wanted - skipped);
}
