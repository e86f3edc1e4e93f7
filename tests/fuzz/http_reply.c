/* What a server answers, a line at a time. No credential in it may reach the program. */
#include <string.h>

#include "documents.h"
#include "egress/reply.h"

#define SECRET "s3cr3t"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    const struct http_request request = {.method = "GET", .is_http_1_0 = len % 2};
    const struct strings secrets = {(const char *[]){SECRET}, 1};
    CLEANUP(reply_free) struct reply reply = {&request, {&secrets}};
    enum reply_step step = REPLY_GOES_ON;
    size_t at = 0;
    while (step == REPLY_GOES_ON && at < len) {
        const uint8_t *end = memchr(data + at, '\n', len - at);
        const struct bytes line = {(const char *)data + at,
                                   end ? (size_t)(end - data) + 1 - at : len - at};
        step = reply_take_line(&reply, line);
        at += line.len;
    }
    if (step != REPLY_HEAD_IS_WHOLE)
        return 0;
    reply_add_head(&reply);
    require(strstr(reply.output.data, "\r\n\r\n") == reply.output.data + reply.output.len - 4,
            "a head ends once");
    for (; at < len; at++)
        reply_add_body(&reply, (struct bytes){(const char *)data + at, 1});
    reply_add_end(&reply);
    require(!memmem(reply.output.data, reply.output.len, SECRET, strlen(SECRET)),
            "the secret is masked");
    return 0;
}
