#include "base/base64.h"

#include <string.h>

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_encode(struct bytes data, struct buf *out)
{
    const uint8_t *in = (const uint8_t *)data.data;
    char *to = buf_reserve(out, (data.len + 2) / 3 * 4);
    for (size_t at = 0; at < data.len; at += 3) {
        size_t count = MIN(data.len - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)in[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            *to++ = (char)(i <= count ? alphabet[group >> (18 - 6 * i) & 63] : '=');
    }
    buf_resize(out, (size_t)(to - out->data));
}

bool base64_decode(struct bytes text, struct buf *out)
{
    enum { INVALID = 0xff };
    uint8_t values[256];
    memset(values, INVALID, sizeof values);
    for (uint8_t i = 0; i < 64; i++)
        values[(uint8_t)alphabet[i]] = i;

    char *to = buf_reserve(out, text.len / 4 * 3 + 3);
    uint32_t bits = 0;
    unsigned bit_count = 0;
    unsigned padding = 0;
    for (size_t at = 0; at < text.len; at++) {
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
