/* A model's reply. Its count is the same however it is cut into pieces, and is never negative. */
#include "documents.h"
#include "helper/egress/usage_scan.h"

static void check(struct bytes reply, bool has_events)
{
    struct usage_scan whole = {has_events};
    struct usage_scan pieces = {has_events};
    const size_t piece_len = 1 + reply.len % 5;
    usage_scan_feed(&whole, reply);
    for (size_t at = 0; at < reply.len; at += piece_len)
        usage_scan_feed(&pieces, (struct bytes){reply.data + at, MIN(piece_len, reply.len - at)});
    require(usage_scan_tokens(&whole) == usage_scan_tokens(&pieces) &&
                whole.text_len == pieces.text_len,
            "pieces count as the whole does");
    require(usage_scan_tokens(&whole) >= 0 && whole.text_len >= 0 &&
                whole.text_len <= (int64_t)reply.len,
            "a count is within bounds");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    check((struct bytes){(const char *)data, len}, false);
    check((struct bytes){(const char *)data, len}, true);
    return 0;
}
