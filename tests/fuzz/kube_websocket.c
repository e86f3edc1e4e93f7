/* What a server answers to an exec: as the opening, and as frames cut into any pieces. */
#include <string.h>

#include "backend/kube/websocket.h"
#include "documents.h"

static void open_with(struct bytes answer)
{
    static const char accept[] = "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="; /* of RFC 6455 */
    struct kube_exec_outcome outcome;
    CLEANUP(websocket_close) struct websocket socket = {0};
    buf_add(&socket.input, answer.data, answer.len);
    enum handshake_state state = websocket_take_answer(&socket, accept, &outcome.error);
    socket.has_ended = true;
    if (state == HANDSHAKE_NEEDS_MORE)
        state = websocket_take_answer(&socket, accept, &outcome.error);
    require(state != HANDSHAKE_NEEDS_MORE, "the end of the connection settles it");
    if (state == HANDSHAKE_ANSWERED)
        exec_explain_refusal(&socket.call.response, &outcome);
}

static struct sha256 stdout_of(struct bytes frames, size_t piece_len)
{
    struct kube_exec_outcome outcome = {0};
    AUTO_BUF struct buf pongs = {0};
    CLEANUP(channels_free) struct exec_channels channels;
    channels_init(&channels, &pongs);
    bool ok = true;
    for (size_t at = 0; ok && at < frames.len; at += piece_len) {
        const struct bytes piece = {frames.data + at, MIN(piece_len, frames.len - at)};
        ok = channels_receive(&channels, piece, &outcome.error);
    }
    channels_flush(&channels);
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
