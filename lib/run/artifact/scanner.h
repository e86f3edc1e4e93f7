/* The policy's scanner, which is given the paths of many staged files at once. It answers as
 * clamscan does: 0 if all are clean, 1 if it found something, and lines of "PATH: OK" or "PATH:
 * NAME FOUND". A file is clean only on that word, or as part of a call that ended with 0. */
#pragma once

#include "contract/policy/artifacts.h"
#include "core/json/json.h"
#include "run/artifact/staging.h"

enum scan_outcome { SCAN_UNKNOWN, SCAN_CLEAN, SCAN_FOUND };

struct scan_item {
    size_t number; /* of the staged file */
    enum scan_outcome outcome;
    const char *finding;
};

struct scan {
    enum scanned what;
    struct {
        struct scan_item *items; /* in the order of their numbers */
        size_t count;
    } files;
    struct error failure; /* why some are still unknown */
    int64_t duration_ms;
};

/* For inputs and packages it stops at the first find, since that settles the matter. */
void scan_run(struct pool *pool, const struct scanner *scanner, const struct staging *staging,
              struct scan *scan);
/* For its audit record. */
void scan_put(json_t *record, const struct scan *scan);
