/* What a program prints: cut in the middle, and searched for a traceback. */
#include "core/base/text.h"
#include "fuzzer.h"
#include "run/supervise/clip.h"
#include "run/supervise/traceback.h"

/* The first three bytes give the limit, the share of it, and the length of a read. */
static void try_clip(__attribute__((unused)) struct pool *pool, struct bytes input)
{
    if (input.len < 3)
        return;
    const size_t limit = (uint8_t)input.data[0];
    const size_t share = MIN(limit, (uint8_t)input.data[1]);
    const size_t step = (uint8_t)input.data[2] + 1U;
    const struct bytes text = {input.data + 3, input.len - 3};
    AUTO_CLIP struct clip clip = clip_open(limit, NULL);
    for (size_t at = 0; at < text.len; at += step)
        clip_add(&clip, (struct bytes){text.data + at, MIN(step, text.len - at)});
    require(clip.head.len + clip.tail.len <= limit, "it holds no more than its limit");
    AUTO_BUF struct buf written = {0};
    clip_write(&clip, share, &written);
    const struct bytes out = buf_bytes(&written);
    if (text.len <= share) {
        require(bytes_equal(out, text), "what fits is whole");
        return;
    }
    require(!utf8_is_valid(text) || utf8_is_valid(out), "no character is split");

    bool is_explained = false;
    for (size_t head = clip_sure_len(share); head <= share / 2 && !is_explained; head++) {
        for (size_t tail = 0; head + tail <= share && !is_explained; tail++) {
            const size_t missing = text.len - head - tail;
            char marker[64];
            const size_t len =
                (size_t)snprintf(marker, sizeof marker, "%s[... %zu byte%s omitted ...]\n",
                                 head > 0 && text.data[head - 1] != '\n' ? "\n" : "", missing,
                                 missing == 1 ? "" : "s");
            is_explained = out.len == head + len + tail && memcmp(out.data, text.data, head) == 0 &&
                           memcmp(out.data + head, marker, len) == 0 &&
                           memcmp(out.data + head + len, text.data + head + missing, tail) == 0;
        }
    }
    require(is_explained, "it is a start, a true count and an end");
}

static void try_traceback(struct pool *pool, struct bytes input)
{
    const struct exception found = traceback_find(pool, input, "main.py");
    if (!found.name.data)
        return;
    const struct bytes traceback = found.traceback;
    require(traceback.data >= input.data &&
                traceback.data + traceback.len <= input.data + input.len,
            "the traceback is a part of the text");
    require(found.name.len > 0 &&
                memmem(traceback.data, traceback.len, found.name.data, found.name.len),
            "the traceback names the exception");
    require(found.message.data && found.message.len < traceback.len, "the message is a part of it");
}

/* The first byte gives the limit. */
static void try_secrets(struct pool *pool, struct bytes input)
{
    struct secret_table table = {0};
    struct error err;
    if (input.len == 0)
        return;
    require(secret_table_add(pool, &table, "id", "<[a-z]{1,40}>", &err), err.message);
    const size_t limit = (uint8_t)*input.data;
    AUTO_CLIP struct clip clip = clip_open(limit, &table);
    for (size_t i = 1; i < input.len; i++) {
        const size_t letters = (uint8_t)input.data[i] % 40U + 1;
        clip_add(&clip, bytes_of(pool_printf(pool, " <%.*s>", (int)letters,
                                             "qqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqq")));
    }
    AUTO_BUF struct buf out = {0};
    clip_write(&clip, limit, &out);
    bool is_inside = false;
    for (const char *c = buf_text(&out); *c; c++) {
        require(is_inside == (*c == 'q' || *c == '>'), "a secret is whole, or left out");
        is_inside = *c == '<' || *c == 'q';
    }
    require(!is_inside, "the last secret is whole");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    static const struct target targets[] = {
        {'c', try_clip}, {'s', try_secrets}, {'t', try_traceback}};
    return try_target(targets, LEN(targets), data, len);
}
