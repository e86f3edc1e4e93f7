/* Where judged artifacts are kept. A run's exported files appear all at once, when the directory in
 * which they were gathered is renamed. Quarantine is always in the state directory. */
#pragma once

#include "run/artifact/batch.h"
#include "run/artifact/provenance.h"

struct store {
    struct batch *batch;
    const char *dir; /* NULL: in the state directory */
    struct provenance provenance;
    const char *record_name; /* once the record is written */
    int tenant_fd;
    bool exports_expire;
};

/* Whether a run could export into `dir`, as far as that shows without making anything. */
MUST_USE bool store_check(const struct state *state, const char *dir, const char *tenant_id,
                          struct error *err);

/* Gives each file its location and expiry, and writes all, but shows no export yet. */
MUST_USE bool store_prepare(struct batch *batch, const char *dir, struct store *out,
                            struct error *err);
MUST_USE bool store_publish(const struct store *store, struct error *err);
/* After either has failed: removes what was written, and refuses its files for that cause. */
void store_abandon(const struct store *store, const struct error *cause);
