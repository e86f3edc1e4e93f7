#include "sandbox/wire/tag.h"

#include <endian.h>
#include <string.h>

static uint64_t rotate(uint64_t word, unsigned bits)
{
    return word << bits | word >> (64 - bits);
}

static void mix(uint64_t v[4], int rounds)
{
    while (rounds-- > 0) {
        v[0] += v[1];
        v[2] += v[3];
        v[1] = rotate(v[1], 13) ^ v[0];
        v[3] = rotate(v[3], 16) ^ v[2];
        v[0] = rotate(v[0], 32) + v[3];
        v[2] += v[1];
        v[1] = rotate(v[1], 17) ^ v[2];
        v[3] = rotate(v[3], 21) ^ v[0];
        v[2] = rotate(v[2], 32);
    }
}

uint64_t siphash(const uint64_t key[2], struct bytes message)
{
    uint64_t v[] = {key[0] ^ 0x736f6d6570736575, key[1] ^ 0x646f72616e646f6d,
                    key[0] ^ 0x6c7967656e657261, key[1] ^ 0x7465646279746573};
    for (size_t at = 0; at <= message.len; at += sizeof(uint64_t)) {
        const size_t left = message.len - at;
        uint64_t word = 0;
        memcpy(&word, message.data + at, MIN(left, sizeof word));
        word = le64toh(word) | (left < sizeof word ? (uint64_t)message.len << 56 : 0);
        v[3] ^= word;
        mix(v, 2);
        v[0] ^= word;
    }
    v[2] ^= 0xff;
    mix(v, 4);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

uint64_t tagger_next(struct tagger *tagger, struct bytes frame)
{
    const uint64_t both[] = {htole64(tagger->count++), htole64(siphash(tagger->key, frame))};
    const uint64_t other_key[] = {~tagger->key[0], tagger->key[1]};
    return siphash(other_key, (struct bytes){(const char *)both, sizeof both});
}
