#include "backend/kube/websocket.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include "core/base/base64.h"
#include "core/base/text.h"

#define ACCEPT_SALT "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

enum { UPGRADE_BYTES_MAX = 256 * 1024 };
enum { FINAL = 0x80, RESERVED = 0x70, OPCODE = 0x0f, MASKED = 0x80, LENGTH = 0x7f };
enum { SHORT_MAX = 125, LENGTH_IN_2 = 126, LENGTH_IN_8 = 127, MASK_LEN = 4 };

static enum progress malformed(struct error *err, const char *what)
{
    error_set(err, REASON_CLUSTER_UNREACHABLE, "WebSocket: %s", what);
    return PROGRESS_FAILED;
}

bool websocket_key_make(struct websocket_key *key, struct error *err)
{
    char nonce[16];
    if (getrandom(nonce, sizeof nonce, 0) != sizeof nonce)
        return fail_errno(err, REASON_ISOLATION, "cannot get random bytes");
    AUTO_BUF struct buf encoded = {0};
    base64_encode((struct bytes){nonce, sizeof nonce}, &encoded);
    (void)snprintf(key->text, sizeof key->text, "%s", buf_text(&encoded));
    return true;
}

static bool is_accept_for(const char *accept, const struct websocket_key *key)
{
    uint8_t digest[SHA_DIGEST_LENGTH];
    SHA_CTX context;
    SHA1_Init(&context);
    SHA1_Update(&context, key->text, strlen(key->text));
    SHA1_Update(&context, ACCEPT_SALT, strlen(ACCEPT_SALT));
    SHA1_Final(digest, &context);
    AUTO_BUF struct buf expected = {0};
    base64_encode((struct bytes){(const char *)digest, sizeof digest}, &expected);
    return strcmp(accept, buf_text(&expected)) == 0;
}

struct head {
    bool is_accepted;
    bool is_chunked;
    size_t body_len; /* SIZE_MAX: until the end */
};

static struct head read_head(char *text, const struct websocket_key *key, struct upgrade_reply *out)
{
    struct head head = {.body_len = SIZE_MAX};
    char *rest = NULL;
    for (char *line = strtok_r(text, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest)) {
        const char *accept = header_value(line, "Sec-WebSocket-Accept");
        const char *protocol = header_value(line, "Sec-WebSocket-Protocol");
        const char *length = header_value(line, "Content-Length");
        head.is_accepted |= accept && is_accept_for(accept, key);
        head.is_chunked |= header_value(line, "Transfer-Encoding") != NULL;
        if (protocol)
            (void)snprintf(out->protocol, sizeof out->protocol, "%s", protocol);
        if (length)
            head.body_len = strtoul(length, NULL, 10);
        response_take_header(&out->response, line);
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

static enum progress take_refusal(const struct head *head, struct bytes body, bool has_ended,
                                  struct kube_response *out)
{
    if (!head->is_chunked)
        buf_add(&out->body, body.data, MIN(body.len, head->body_len));
    bool is_whole = head->is_chunked ? add_chunks(&out->body, body) : body.len >= head->body_len;
    if (!is_whole && !has_ended)
        return PROGRESS_NEEDS_MORE;
    response_parse(out);
    return PROGRESS_DONE;
}

enum progress websocket_take_upgrade(struct buf *input, bool has_ended,
                                     const struct websocket_key *key, struct upgrade_reply *out,
                                     struct error *err)
{
    const char *text = buf_text(input);
    const char *head_end = strstr(text, "\r\n\r\n");
    if (input->len > UPGRADE_BYTES_MAX)
        return malformed(err, "the answer is larger than the limit of 256Ki");
    if (!head_end)
        return has_ended ? malformed(err, "the connection ended without an answer")
                         : PROGRESS_NEEDS_MORE;
    if ((!starts_with(text, "HTTP/1.1 ") && !starts_with(text, "HTTP/1.0 ")) ||
        strspn(strchr(text, ' ') + 1, "0123456789") != 3)
        return malformed(err, "the answer is not HTTP");

    size_t head_len = (size_t)(head_end - text) + 4;
    AUTO_POOL struct pool pool = {0};
    response_free(&out->response);
    out->response.status = (int)strtol(strchr(text, ' '), NULL, 10);
    struct head head = read_head(pool_strndup(&pool, text, head_len), key, out);
    if (out->response.status != HTTP_SWITCHING)
        return take_refusal(&head, (struct bytes){text + head_len, input->len - head_len},
                            has_ended, &out->response);
    if (!head.is_accepted)
        return malformed(err, "the answer does not match our key");
    buf_drop_front(input, head_len);
    return PROGRESS_DONE;
}

enum progress websocket_take_frame(struct bytes *input, struct websocket_frame *out,
                                   struct error *err)
{
    const uint8_t *at = (const uint8_t *)input->data;
    if (input->len < 2)
        return PROGRESS_NEEDS_MORE;
    unsigned opcode = at[0] & OPCODE;
    bool is_control = opcode >= OPCODE_CLOSE;
    uint64_t len = at[1] & LENGTH;
    if (at[0] & RESERVED || at[1] & MASKED || opcode > (is_control ? OPCODE_PONG : OPCODE_BINARY))
        return malformed(err, "a frame of an unknown kind");
    if (is_control && (len > SHORT_MAX || !(at[0] & FINAL)))
        return malformed(err, "a control frame that is too long");

    size_t head_len = 2 + (len == LENGTH_IN_8 ? 8U : len == LENGTH_IN_2 ? 2U : 0U);
    if (input->len < head_len)
        return PROGRESS_NEEDS_MORE;
    if (head_len > 2)
        len = 0;
    for (size_t i = 2; i < head_len; i++)
        len = len << 8 | at[i];
    if (len > WEBSOCKET_FRAME_MAX)
        return malformed(err, "a frame larger than the limit of 4Mi");
    if (input->len - head_len < len)
        return PROGRESS_NEEDS_MORE;

    *out = (struct websocket_frame){opcode, at[0] & FINAL, {input->data + head_len, len}};
    *input = (struct bytes){input->data + head_len + len, input->len - head_len - len};
    return PROGRESS_DONE;
}

static void apply_mask(char *data, size_t len, const char mask[MASK_LEN])
{
    uint32_t key;
    memcpy(&key, mask, sizeof key);
    size_t at = 0;
    for (uint32_t word; at + sizeof word <= len; at += sizeof word) {
        memcpy(&word, data + at, sizeof word);
        word ^= key;
        memcpy(data + at, &word, sizeof word);
    }
    for (; at < len; at++)
        data[at] = (char)(data[at] ^ mask[at % MASK_LEN]);
}

void websocket_add_frame(struct buf *out, enum opcode opcode, struct bytes payload)
{
    size_t len = payload.len;
    unsigned length_bytes = len > UINT16_MAX ? 8 : len > SHORT_MAX ? 2 : 0;
    size_t length_code = length_bytes == 8 ? LENGTH_IN_8 : length_bytes == 2 ? LENGTH_IN_2 : len;
    buf_add_char(out, (char)(FINAL | (unsigned)opcode));
    buf_add_char(out, (char)(MASKED | length_code));
    while (length_bytes-- > 0)
        buf_add_char(out, (char)((uint64_t)len >> 8 * length_bytes));

    char mask[MASK_LEN] = {0}; /* it gave bytes for the key, so it gives these */
    (void)!getrandom(mask, sizeof mask, 0);
    buf_add(out, mask, sizeof mask);
    buf_add(out, payload.data, len);
    apply_mask(out->data + out->len - len, len, mask);
}
