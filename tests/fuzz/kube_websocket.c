/* What a server answers to an exec: as the opening, and as frames cut into any pieces. */
#include <string.h>

#include "backend/kube/channels.h"
#include "documents.h"

static void open_with(struct bytes answer)
{
    static const struct websocket_key key = {"dGhlIHNhbXBsZSBub25jZQ=="}; /* of RFC 6455 */
    struct kube_exec_outcome outcome;
    struct upgrade_reply upgrade = {0};
    AUTO_BUF struct buf input = {0};
    buf_add(&input, answer.data, answer.len);
    enum progress progress = websocket_take_upgrade(&input, false, &key, &upgrade, &outcome.error);
    if (progress == PROGRESS_NEEDS_MORE)
        progress = websocket_take_upgrade(&input, true, &key, &upgrade, &outcome.error);
    require(progress != PROGRESS_NEEDS_MORE, "the end of the connection settles it");
    if (progress == PROGRESS_DONE)
        exec_explain_refusal(&upgrade.response, &outcome);
    response_free(&upgrade.response);
}

static struct sha256 stdout_of(struct bytes frames, size_t piece_len)
{
    struct kube_exec_outcome outcome = {0};
    AUTO_CHANNELS struct exec_channels channels = {0};
    bool ok = true;
    for (size_t at = 0; ok && at < frames.len; at += piece_len) {
        buf_add(&channels.input, frames.data + at, MIN(piece_len, frames.len - at));
        ok = channels_receive(&channels, &outcome.error);
    }
    channels_conclude(&channels, &outcome);
    require(channels.stdout_bytes.len == 0 || outcome.end == KUBE_EXEC_EXITED ||
                outcome.end == KUBE_EXEC_BROKEN,
            "a command that printed has run");
    return sha256_of(buf_bytes(&channels.stdout_bytes));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    struct bytes input = {(const char *)data, len};
    open_with(input);
    struct sha256 whole = stdout_of(input, len);
    struct sha256 cut = stdout_of(input, 1 + len % 7);
    require(strcmp(whole.hex, cut.hex) == 0, "the pieces do not matter");
    return 0;
}
