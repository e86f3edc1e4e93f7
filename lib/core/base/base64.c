#include "core/base/base64.h"

#include <string.h>

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

enum { INVALID = 0xff };

static char *put_group(char *to, const uint8_t in[3])
{
    const uint32_t group = (uint32_t)in[0] << 16 | (uint32_t)in[1] << 8 | in[2];
    to[0] = alphabet[group >> 18];
    to[1] = alphabet[group >> 12 & 63];
    to[2] = alphabet[group >> 6 & 63];
    to[3] = alphabet[group & 63];
    return to + 4;
}

void base64_encode(struct bytes data, struct buf *out)
{
    const size_t rest = data.len % 3;
    char *to = buf_reserve(out, (data.len + 2) / 3 * 4);
    for (size_t at = 0; at < data.len - rest; at += 3)
        to = put_group(to, (const uint8_t *)data.data + at);
    if (rest > 0) {
        uint8_t last[3] = {0};
        memcpy(last, data.data + data.len - rest, rest);
        to = put_group(to, last);
        memset(to - (3 - rest), '=', 3 - rest);
    }
    buf_resize(out, (size_t)(to - out->data));
}

/* Stops before the first four characters that are not all of the alphabet. Returns how many it
 * took. */
static size_t decode_groups(struct bytes text, const uint8_t values[], char *to)
{
    const uint8_t *in = (const uint8_t *)text.data;
    size_t at = 0;
    for (; text.len - at >= 4; at += 4) {
        const uint32_t a = values[in[at]];
        const uint32_t b = values[in[at + 1]];
        const uint32_t c = values[in[at + 2]];
        const uint32_t d = values[in[at + 3]];
        if ((a | b | c | d) == INVALID)
            break;
        const uint32_t group = a << 18 | b << 12 | c << 6 | d;
        *to++ = (char)(group >> 16);
        *to++ = (char)(group >> 8);
        *to++ = (char)group;
    }
    return at;
}

bool base64_decode(struct bytes text, struct buf *out)
{
    uint8_t values[256];
    memset(values, INVALID, sizeof values);
    for (uint8_t i = 0; i < 64; i++)
        values[(uint8_t)alphabet[i]] = i;

    char *to = buf_reserve(out, text.len / 4 * 3 + 3);
    uint32_t bits = 0;
    unsigned bit_count = 0;
    unsigned padding = 0;
    for (size_t at = 0; at < text.len; at++) {
        if (bit_count == 0 && padding == 0) {
            const size_t taken =
                decode_groups((struct bytes){text.data + at, text.len - at}, values, to);
            to += taken / 4 * 3;
            at += taken;
            if (at == text.len)
                break;
        }
        uint8_t c = (uint8_t)text.data[at];
        if (c == '\n' || c == '\r' || (c == '=' && ++padding <= bit_count / 2))
            continue;
        if (values[c] == INVALID || padding > 0)
            return false;
        bits = bits << 6 | values[c];
        bit_count += 6;
        if (bit_count >= 8) {
            bit_count -= 8;
            *to++ = (char)(bits >> bit_count);
        }
    }
    buf_resize(out, (size_t)(to - out->data));
    return bit_count != 6;
}
