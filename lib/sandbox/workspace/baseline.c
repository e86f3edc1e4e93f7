#include "sandbox/workspace/baseline.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PRIME_BITS = 61, KEY_BITS = 52, WORD_BYTES = 7 };
#define PRIME ((UINT64_C(1) << PRIME_BITS) - 1)

uint64_t hash_key_new(void)
{
    uint64_t random;
    return getentropy(&random, sizeof random) == 0 ? random >> (64 - KEY_BITS) | 1 : 0;
}

/* The sum stays below 2^62, and is reduced fully only at the end. */
static uint64_t with_word(uint64_t sum, uint64_t key, uint64_t word)
{
    const __uint128_t product = (__uint128_t)(sum + word + 1) * key;
    return ((uint64_t)product & PRIME) + (uint64_t)(product >> PRIME_BITS);
}

static void add_byte(struct keyed_hash *hash, uint8_t byte)
{
    hash->word |= (uint64_t)byte << 8 * hash->word_len;
    if (++hash->word_len == WORD_BYTES)
        *hash = (struct keyed_hash){hash->key, with_word(hash->sum, hash->key, hash->word)};
}

void keyed_hash_add(struct keyed_hash *hash, struct bytes data)
{
    size_t at = 0;
    while (at < data.len && hash->word_len > 0)
        add_byte(hash, (uint8_t)data.data[at++]);
    uint64_t sum = hash->sum;
    for (uint64_t word; data.len - at >= sizeof word; at += WORD_BYTES) {
        memcpy(&word, data.data + at, sizeof word);
        sum = with_word(sum, hash->key, le64toh(word) & (UINT64_MAX >> 8));
    }
    hash->sum = sum;
    while (at < data.len)
        add_byte(hash, (uint8_t)data.data[at++]);
}

uint64_t keyed_hash_end(struct keyed_hash *hash)
{
    return with_word(hash->sum, hash->key, hash->word << 3 | hash->word_len) % PRIME;
}

uint64_t hash_of_entry(uint64_t key, const char *path, bool is_link, int64_t size)
{
    struct keyed_hash hash = {key};
    const uint64_t facts = htole64((uint64_t)size << 1 | is_link);
    keyed_hash_add(&hash, (struct bytes){(const char *)&facts, sizeof facts});
    keyed_hash_add(&hash, bytes_of(path));
    return keyed_hash_end(&hash);
}

struct fingerprint fingerprint_of(uint64_t key, const struct file *file)
{
    struct keyed_hash content = {key};
    keyed_hash_add(&content, file->content);
    return (struct fingerprint){
        hash_of_entry(key, file->path, file->kind == FILE_LINK, (int64_t)file->content.len),
        keyed_hash_end(&content)};
}

struct baseline baseline_new(struct pool *pool, struct files files)
{
    struct baseline baseline = {hash_key_new(), .files = files};
    for (size_t i = 0; i < files.count; i++)
        if (files.items[i].kind != FILE_DIR)
            POOL_PUSH(pool, &baseline, fingerprint_of(baseline.key, &files.items[i]));
    baseline_sort(&baseline);
    return baseline;
}

static int compare_entries(const void *a, const void *b)
{
    const uint64_t left = ((const struct fingerprint *)a)->entry;
    const uint64_t right = ((const struct fingerprint *)b)->entry;
    return (left > right) - (left < right);
}

void baseline_sort(struct baseline *baseline)
{
    if (baseline->count > 0)
        qsort(baseline->items, baseline->count, sizeof *baseline->items, compare_entries);
}

const struct fingerprint *baseline_find(const struct baseline *baseline, uint64_t entry)
{
    return baseline->count == 0
               ? NULL
               : bsearch(&(struct fingerprint){entry}, baseline->items, baseline->count,
                         sizeof *baseline->items, compare_entries);
}

void baseline_encode(const struct baseline *baseline, size_t first, size_t count, struct buf *out)
{
    for (size_t i = first; i < MIN(first + count, baseline->count); i++) {
        const struct fingerprint item = {htole64(baseline->items[i].entry),
                                         htole64(baseline->items[i].content)};
        buf_add(out, &item, sizeof item);
    }
}

bool baseline_decode(struct pool *pool, struct baseline *baseline, struct bytes data)
{
    struct fingerprint item;
    for (size_t at = 0; data.len - at >= sizeof item; at += sizeof item) {
        memcpy(&item, data.data + at, sizeof item);
        POOL_PUSH(pool, baseline, (struct fingerprint){le64toh(item.entry), le64toh(item.content)});
    }
    return data.len % sizeof item == 0;
}
