#include "backend/kube/websocket.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "core/base/clock.h"
#include "core/base/text.h"

#define ACCEPT_SALT "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

enum { TLS_RECORD_MAX = 16 * 1024, RECEIVE_MAX = 128 * 1024, ANSWER_BYTES_MAX = 256 * 1024 };
enum { NONCE_BYTES = 16, KEY_TEXT_BYTES = 32 };

void websocket_close(struct websocket *socket)
{
    call_free(&socket->call);
    buf_free(&socket->input);
    buf_free(&socket->output);
    *socket = (struct websocket){0};
}

void websocket_send(struct websocket *socket)
{
    struct buf *output = &socket->output;
    while (output->len > 0) {
        size_t count = 0;
        CURLcode code =
            curl_easy_send(socket->call.transfer.easy, output->data, output->len, &count);
        if (code == CURLE_AGAIN)
            return;
        buf_drop_front(output, code == CURLE_OK ? count : output->len);
    }
}

bool websocket_receive(struct websocket *socket)
{
    struct buf *input = &socket->input;
    size_t total = 0;
    while (total < RECEIVE_MAX && !socket->has_ended) {
        size_t count = 0;
        CURLcode code = curl_easy_recv(socket->call.transfer.easy,
                                       buf_reserve(input, TLS_RECORD_MAX), TLS_RECORD_MAX, &count);
        buf_resize(input, input->len + count);
        if (code == CURLE_AGAIN)
            break;
        socket->has_ended = count == 0;
        socket->heard_ms = steady_ms();
        total += count;
    }
    return total > 0 || socket->has_ended;
}

/* The values of the answer's headers. Each is NULL if it is absent. */
struct head {
    const char *accept;
    const char *protocol;
    const char *length;
    const char *transfer_encoding;
};

static struct head read_head(char *text, struct kube_response *out)
{
    struct head head = {0};
    char *rest = NULL;
    for (char *line = strtok_r(text, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest)) {
        header_match(line, "Sec-WebSocket-Accept", &head.accept);
        header_match(line, "Sec-WebSocket-Protocol", &head.protocol);
        header_match(line, "Content-Length", &head.length);
        header_match(line, "Transfer-Encoding", &head.transfer_encoding);
        response_take_header(out, line);
    }
    return head;
}

/* Returns whether the last chunk is there. `text` is NUL-terminated. */
static bool add_chunks(struct buf *out, struct bytes text)
{
    const char *end = text.data + text.len;
    for (const char *at = text.data;;) {
        const char *line_end = memchr(at, '\n', (size_t)(end - at));
        size_t len = strtoul(at, NULL, 16);
        if (!line_end || len == 0)
            return line_end != NULL;
        size_t left = (size_t)(end - line_end) - 1;
        if (len > left || left - len < 2)
            return false;
        buf_add(out, line_end + 1, len);
        at = line_end + 1 + len + 2;
    }
}

/* Returns whether all of it is there. With no length, that is at the end of the connection. */
static bool add_body(struct buf *out, const struct head *head, struct bytes text)
{
    if (head->transfer_encoding)
        return add_chunks(out, text);
    const size_t len = head->length ? strtoul(head->length, NULL, 10) : SIZE_MAX;
    buf_add(out, text.data, MIN(text.len, len));
    return text.len >= len;
}

static enum handshake_state malformed(struct error *err, const char *what)
{
    error_set(err, REASON_CLUSTER_UNREACHABLE, "WebSocket: %s", what);
    return HANDSHAKE_FAILED;
}

enum handshake_state websocket_take_answer(struct websocket *socket, const char *accept,
                                           struct error *err)
{
    struct kube_response *out = &socket->call.response;
    const char *text = buf_text(&socket->input);
    const char *head_end = strstr(text, "\r\n\r\n");
    if (socket->input.len > ANSWER_BYTES_MAX)
        return malformed(err, "the answer is larger than the limit of 256Ki");
    if (!head_end)
        return socket->has_ended ? malformed(err, "the connection ended without an answer")
                                 : HANDSHAKE_NEEDS_MORE;
    if ((!starts_with(text, "HTTP/1.1 ") && !starts_with(text, "HTTP/1.0 ")) ||
        strspn(strchr(text, ' ') + 1, "0123456789") != 3)
        return malformed(err, "the answer is not HTTP");

    const size_t head_len = (size_t)(head_end - text) + 4;
    AUTO_POOL struct pool pool = {0};
    response_free(out);
    out->status = (int)strtol(strchr(text, ' '), NULL, 10);
    const struct head head = read_head(pool_strndup(&pool, text, head_len), out);
    if (out->status != HTTP_SWITCHING) {
        const struct bytes body = {text + head_len, socket->input.len - head_len};
        if (!add_body(&out->body, &head, body) && !socket->has_ended)
            return HANDSHAKE_NEEDS_MORE;
        response_parse(out);
        return HANDSHAKE_ANSWERED;
    }
    if (!is_same_text(head.accept, accept))
        return malformed(err, "the answer does not match our key");
    socket->can_end_stdin = is_same_text(head.protocol, CHANNELS_V5);
    if (!socket->can_end_stdin && !is_same_text(head.protocol, CHANNELS_V4))
        return malformed(err, "the server speaks neither " CHANNELS_V5 " nor " CHANNELS_V4);
    buf_drop_front(&socket->input, head_len);
    return HANDSHAKE_ANSWERED;
}

static bool make_key(char key[KEY_TEXT_BYTES], char accept[KEY_TEXT_BYTES], struct error *err)
{
    uint8_t nonce[NONCE_BYTES];
    if (getrandom(nonce, sizeof nonce, 0) != sizeof nonce)
        return fail_errno(err, REASON_ISOLATION, "cannot get random bytes");
    EVP_EncodeBlock((uint8_t *)key, nonce, sizeof nonce);

    AUTO_BUF struct buf salted = {0};
    uint8_t digest[SHA_DIGEST_LENGTH];
    buf_printf(&salted, "%s" ACCEPT_SALT, key);
    if (!SHA1((const uint8_t *)salted.data, salted.len, digest))
        return fail(err, REASON_RUNTIME_MISSING, "this host's OpenSSL has no SHA-1");
    EVP_EncodeBlock((uint8_t *)accept, digest, sizeof digest);
    return true;
}

static void add_request(struct websocket *socket, const char *key)
{
    const struct kube_call *call = &socket->call;
    buf_printf(&socket->output, "GET %s%s HTTP/1.1\r\n", call->kube->config.cluster.prefix,
               call->path.data);
    for (size_t i = 0; i < call->transfer.headers.count; i++)
        buf_printf(&socket->output, "%s\r\n", call->transfer.headers.items[i]);
    buf_printf(&socket->output,
               "Connection: Upgrade\r\n"
               "Upgrade: websocket\r\n"
               "Sec-WebSocket-Version: 13\r\n"
               "Sec-WebSocket-Key: %s\r\n"
               "Sec-WebSocket-Protocol: " CHANNELS_V5 ", " CHANNELS_V4 "\r\n\r\n",
               key);
}

static bool shake_hands(struct websocket *socket, struct error *err)
{
    const struct kube *kube = socket->call.kube;
    char key[KEY_TEXT_BYTES];
    char accept[KEY_TEXT_BYTES];
    if (!make_key(key, accept, err))
        return false;
    add_request(socket, key);
    while (wait_may_continue(socket->call.wait, err)) {
        websocket_send(socket);
        if (websocket_receive(socket)) {
            enum handshake_state state = websocket_take_answer(socket, accept, err);
            if (state != HANDSHAKE_NEEDS_MORE)
                return state == HANDSHAKE_ANSWERED;
        } else if (steady_ms() >= socket->heard_ms + kube->silence_ms) {
            return fail_silent(kube, err);
        } else {
            struct pollfd ready = {socket->fd, socket->output.len > 0 ? POLLIN | POLLOUT : POLLIN};
            wait_poll(socket->call.wait, &ready, 1, socket->heard_ms + kube->silence_ms);
        }
    }
    return false;
}

static bool connect_only(struct websocket *socket, struct error *err)
{
    struct kube_transfer *transfer = &socket->call.transfer;
    SET(transfer, CURLOPT_CONNECT_ONLY, 1L);
    if (!transfer_run(&socket->call, err))
        return false;
    buf_free(&socket->input);
    buf_free(&socket->output);
    socket->has_ended = false;
    socket->fd = CURL_SOCKET_BAD;
    (void)curl_easy_getinfo(transfer->easy, CURLINFO_ACTIVESOCKET, &socket->fd);
    socket->heard_ms = steady_ms();
    return socket->fd != CURL_SOCKET_BAD ||
           fail(err, REASON_CLUSTER_UNREACHABLE, "the connection ended");
}

/* Another try follows only where the command is sure not to have started. */
bool websocket_open(struct websocket *socket, struct kube_exec_outcome *outcome)
{
    struct kube_call *call = &socket->call;
    struct error *err = &outcome->error;
    outcome->end = KUBE_EXEC_REFUSED;
    call->has_own_connection = true;
    while (transfer_open(call, err)) {
        if (!connect_only(socket, err)) {
            blame_server(call->kube, err);
            if (retry_after_failure(call, err))
                continue;
            return false;
        }
        outcome->end = KUBE_EXEC_BROKEN;
        if (!shake_hands(socket, err)) {
            blame_server(call->kube, err);
            return false;
        }
        if (call->response.status == HTTP_SWITCHING)
            return true;
        exec_explain_refusal(&call->response, outcome);
        if (outcome->end != KUBE_EXEC_REFUSED || !retry_after_response(call, err))
            return false;
    }
    return false;
}
