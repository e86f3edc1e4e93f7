/* WebSocket frames from either side. What is written anew is well formed, and has the same
 * messages. */
#include "documents.h"
#include "helper/egress/reframer.h"

struct transcript {
    struct buf messages;
    size_t whole_len; /* of those that have ended */
};

static void transcript_free(struct transcript *transcript)
{
    buf_free(&transcript->messages);
}

static bool copy(void *context, struct message_part part, struct buf *out)
{
    struct transcript *transcript = context;
    buf_add(out, part.data.data, part.data.len);
    if (part.is_control)
        return true;
    buf_add(&transcript->messages, part.data.data, part.data.len);
    if (part.is_last) {
        buf_add_char(&transcript->messages, '\n');
        transcript->whole_len = transcript->messages.len;
    }
    return true;
}

static void check(struct bytes frames, bool is_from_client)
{
    CLEANUP(transcript_free) struct transcript sent = {0};
    CLEANUP(transcript_free) struct transcript received = {0};
    CLEANUP(reframer_free) struct reframer first = {is_from_client, copy, &sent};
    CLEANUP(reframer_free) struct reframer second = {is_from_client, copy, &received};
    const size_t piece_len = 1 + frames.len % 11;
    enum reframing outcome = REFRAMING_GOES_ON;
    for (size_t at = 0; !outcome && at < frames.len; at += piece_len)
        outcome = reframer_feed(&first,
                                (struct bytes){frames.data + at, MIN(piece_len, frames.len - at)});
    reframer_add_close(&first, WSLAY_CODE_POLICY_VIOLATION, "the end");
    require(reframer_feed(&second, buf_bytes(&first.output)) == REFRAMING_GOES_ON,
            "the output is well formed");
    require(bytes_equal((struct bytes){buf_text(&sent.messages), sent.whole_len},
                        (struct bytes){buf_text(&received.messages), received.whole_len}),
            "messages are never altered");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    check((struct bytes){(const char *)data, len}, false);
    check((struct bytes){(const char *)data, len}, true);
    return 0;
}
