/* One run's artifacts on their way. Item N of the list is staged file N, and passes through
 * intake.c, judge.c and store.c in turn. */
#pragma once

#include "contract/result/result.h"
#include "core/secret/redact.h"
#include "run/artifact/scanner.h"
#include "run/artifact/staging.h"
#include "sandbox/workspace/archive.h"

/* How many files past max_count are kept in quarantine. */
enum { OVERFLOW_COUNT_MAX = 1000 };

struct batch {
    struct pool *pool;
    const struct policy *policy;
    struct result *result;
    struct strings types;
    int64_t max_count;
    struct strings credentials; /* the run's own, in every spelling */
    struct strings delivered;   /* those of them that the program had */
    struct staging staging;

    struct {
        int64_t count; /* so far */
        int fd;
        enum fate fate; /* once it is whole */
        struct sha256_stream hash;
        struct redactor redactor;
    } arriving;
};

/* intake.c: lists each entry, and stages those that may be kept. End it after the export. */
struct archive_sink intake_begin(struct batch *batch);
void intake_end(struct batch *batch);
enum fate fate_of_withheld(enum withheld withheld, enum entry_kind kind);
/* A copy with every secret masked, for text that the program had a hand in. */
const char *batch_masked(const struct batch *batch, const char *text);

/* judge.c: settles the fate of each staged file. The scan has no files if there was none. */
struct scan batch_judge(struct batch *batch);

/* denials.c: one for each fate that kept a file in. */
void batch_deny(const struct batch *batch, struct unlisted unlisted);
/* One for each glob that selected no file, and one for the files left behind. */
void batch_warn_of_unmatched(const struct batch *batch, const struct strings *globs);
void batch_warn_of_left_behind(const struct batch *batch);
