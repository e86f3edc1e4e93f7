#include "run/supervise/clip.h"

#include <inttypes.h>
#include <string.h>

enum { LINE_REACH_MAX = 512, CONTINUATION_MAX = 3, SECRET_REACH = 16 * 1024 };

struct clip clip_open(size_t limit, const struct secret_table *secrets)
{
    const size_t context = secrets ? SECRET_REACH : 0;
    return (struct clip){limit / 2 + context, limit - limit / 2 + context, secrets};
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

/* The secret that has bytes on both sides of `cut`; otherwise an empty one there. */
static struct secret secret_across(const struct clip *clip, struct bytes text, size_t cut)
{
    const size_t from = cut - MIN(cut, SECRET_REACH);
    const size_t to = MIN(text.len, cut + SECRET_REACH);
    struct secret_search search = {clip->secrets, {text.data + from, to - from}};
    for (struct secret found; clip->secrets && secret_search_next(&search, &found);) {
        found.offset += from;
        if (found.offset < cut && found.offset + found.len > cut)
            return found;
    }
    return (struct secret){.offset = cut};
}

/* Where the start that is kept ends: at `cut`, or before. */
static size_t head_end(const struct clip *clip, struct bytes text, size_t cut)
{
    const size_t reach = line_reach(cut);
    const char *newline = memrchr(text.data + cut - reach, '\n', reach);
    cut = newline ? (size_t)(newline - text.data) + 1 : cut;
    const size_t before_secret = secret_across(clip, text, cut).offset;
    if (clip->shown == 0 || before_secret >= clip->shown + CONTINUATION_MAX)
        cut = before_secret;
    for (size_t back = 1; back <= MIN(cut, CONTINUATION_MAX); back++) {
        const uint8_t byte = (uint8_t)text.data[cut - back];
        const size_t width = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc0 ? 2 : 1;
        if (!is_continuation((char)byte))
            return width > back ? cut - back : cut;
    }
    return cut;
}

/* Where the end that is kept starts: at `cut`, or after. */
static size_t tail_start(const struct clip *clip, struct bytes text, size_t cut)
{
    const size_t reach = line_reach(text.len - cut);
    const char *newline = memchr(text.data + cut, '\n', reach);
    const struct secret secret =
        secret_across(clip, text, newline ? (size_t)(newline - text.data) + 1 : cut);
    cut = secret.offset + secret.len;
    const size_t last = MIN(text.len, cut + CONTINUATION_MAX);
    while (cut < last && is_continuation(text.data[cut]))
        cut++;
    return cut;
}

void clip_write(const struct clip *clip, size_t limit, struct buf *out)
{
    /* All of the stream; or else the head, and across the gap, the tail. */
    AUTO_BUF struct buf held = {0};
    const bool fits = clip->total <= (int64_t)limit;
    buf_add(fits ? out : &held, clip->head.data, clip->head.len);
    clip_write_tail(clip, fits ? out : &held);
    if (fits)
        return;

    const struct bytes text = buf_bytes(&held);
    const size_t end = head_end(clip, text, limit / 2);
    const size_t start = tail_start(clip, text, text.len - (limit - limit / 2));
    const int64_t missing = clip->total - (int64_t)(end + text.len - start);
    buf_add(out, text.data, end);
    buf_printf(out, "%s[... %" PRId64 " byte%s omitted ...]\n",
               end > 0 && text.data[end - 1] != '\n' ? "\n" : "", missing, missing == 1 ? "" : "s");
    buf_add(out, text.data + start, text.len - start);
}
