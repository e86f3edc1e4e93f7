/* What a workspace held before its program ran, to tell what the program made or changed. Only
 * content counts: a program can set any time, and a write through a mapping may set none. The hash
 * is keyed, and the key is drawn once the program is dead, so no change can be made to collide. */
#pragma once

#include "sandbox/workspace/files.h"

/* A polynomial in the key, modulo 2^61 - 1. Set `key`, and leave the rest zero. */
struct keyed_hash {
    uint64_t key;
    uint64_t sum;
    uint64_t word; /* the bytes that do not fill one yet */
    unsigned word_len;
};

/* Small enough for a frame. 0 with errno. */
uint64_t hash_key_new(void);
void keyed_hash_add(struct keyed_hash *hash, struct bytes data);
uint64_t keyed_hash_end(struct keyed_hash *hash);

struct fingerprint {
    uint64_t entry; /* the hash of its path, kind and size */
    uint64_t content;
};

uint64_t hash_of_entry(uint64_t key, const char *path, bool is_link, int64_t size);
struct fingerprint fingerprint_of(uint64_t key, const struct file *file);

struct baseline {
    uint64_t key;
    struct fingerprint *items;
    size_t count;
    struct files files; /* only on the runner's side */
};

/* Of the plain files and links among `files`. Its key is 0 on failure. */
struct baseline baseline_new(struct pool *pool, struct files files);
/* Before the first search. */
void baseline_sort(struct baseline *baseline);
const struct fingerprint *baseline_find(const struct baseline *baseline, uint64_t entry);

/* As it goes to a pod's agent: any whole number of fingerprints at a time. */
void baseline_encode(const struct baseline *baseline, size_t first, size_t count, struct buf *out);
MUST_USE bool baseline_decode(struct pool *pool, struct baseline *baseline, struct bytes data);
