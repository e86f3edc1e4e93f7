/* The journal of one --apply, by which it is undone after any failure: apply/ID in the state
 * directory, locked while its process lives.
 *
 * A step swaps what is at one path with what is under a temporary name beside it, where either may
 * be nothing. So the disk itself shows which steps were taken. The journal has up to three lines:
 * the paths, before anything is staged; the fingerprints, before anything is swapped; and a last
 * one, once all is swapped and only the old files are left to remove. */
#pragma once

#include "core/base/buf.h"
#include "core/base/list.h"
#include "state/state.h"

#define JOURNAL_DIR "apply"

struct apply_step {
    const char *path;
    int64_t before, after; /* fingerprints; 0: nothing */
};

enum apply_phase { APPLY_UNRECORDED, APPLY_STAGING, APPLY_SWAPPING, APPLY_DONE };

struct journal {
    const char *id;
    int fd;
    enum apply_phase phase;
    const char *root;  /* absolute */
    const char *patch; /* where that is kept */
    const char *tenant_id;
    struct {
        struct apply_step *items;
        size_t count;
    } steps;
    struct strings removed_dirs;
};

/* Both are durable when they return, and fail with errno. The descriptor is the pool's. */
MUST_USE bool journal_begin(struct pool *pool, const struct state *state, struct journal *journal);
MUST_USE bool journal_advance(struct journal *journal);

/* A last line that is cut short was never acted on, and does not count. */
MUST_USE bool journal_parse(struct pool *pool, struct bytes text, struct journal *journal,
                            struct error *err);
/* Takes over the journal `id` of a dead process. If that lives, `phase` is APPLY_UNRECORDED and
 * `fd` is -1. */
MUST_USE bool journal_adopt(struct pool *pool, const struct state *state, const char *id,
                            struct journal *out, struct error *err);
void journal_remove(const struct state *state, const struct journal *journal);
