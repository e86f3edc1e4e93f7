/* What a server answers, a line at a time. What reaches the program is the start of that very
 * body, and has no credential in it. */
#include <string.h>

#include "documents.h"
#include "helper/egress/reply.h"

#define SECRET "s3cr3t"

static void check_body(struct http_reply *reply, struct bytes body, size_t piece_len)
{
    enum reflection verdict = REFLECTION_NONE;
    for (size_t at = 0; !verdict && at < body.len; at += piece_len)
        verdict =
            reply_add_body(reply, (struct bytes){body.data + at, MIN(piece_len, body.len - at)});
    verdict = verdict ? verdict : reply_add_end(reply);
    const struct buf *output = &reply->output;
    require(verdict || (size_t)reply->passed == body.len, "a body with no credential passes whole");
    require(reply->is_chunked ||
                (output->len <= body.len && memcmp(buf_text(output), body.data, output->len) == 0),
            "a body is never altered");
    const char *secret = memmem(body.data, body.len, SECRET, strlen(SECRET));
    require(!secret || reply->codings.count > 0 || reply->passed <= secret - body.data,
            "no part of the secret passes");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    const struct http_request request = {.method = "GET", .is_http_1_0 = len % 2};
    const struct strings secrets = {(const char *[]){SECRET}, 1};
    CLEANUP(reply_free) struct http_reply reply = {&request, &secrets, len % 3};
    enum reply_step step = REPLY_GOES_ON;
    size_t at = 0;
    while (step == REPLY_GOES_ON && at < len) {
        const uint8_t *end = memchr(data + at, '\n', len - at);
        const struct bytes line = {(const char *)data + at,
                                   end ? (size_t)(end - data) + 1 - at : len - at};
        step = reply_take_line(&reply, line);
        at += line.len;
    }
    if (step != REPLY_HEAD_IS_WHOLE || reply_begin_search(&reply))
        return 0;
    (void)reply_add_head(&reply);
    require(strstr(reply.output.data, "\r\n\r\n") == reply.output.data + reply.output.len - 4,
            "a head ends once");
    require(!strstr(reply.output.data, SECRET), "the secret is masked in the head");
    buf_resize(&reply.output, 0);
    check_body(&reply, (struct bytes){(const char *)data + at, len - at}, 1 + len % 7);
    return 0;
}
