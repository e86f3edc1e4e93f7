/* Several logs as one. Each is read by a child process, which can become the log's owner, and their
 * answers are merged in order. */
#pragma once

#include "core/base/reason.h"
#include "ops/audit/cursor.h"
#include "ops/audit/frames.h"

struct merge {
    size_t count;
    /* Runs in the child, and gives its exit code. */
    enum exit_code (*serve)(const void *context, size_t index, struct frame_writer *out);
    const void *context;
    /* Takes the answers piece by piece, and returns false once it cannot. */
    bool (*print)(struct bytes text);
    struct cursor *cursor; /* or NULL */
    bool follows;

    int64_t answers;
    struct buf notes;
    enum exit_code exit_code; /* the highest, and EXIT_HOST if `print` failed */
};

MUST_USE bool merge_run(struct merge *merge, struct error *err);

/* For a child: from here on it ends with its parent. A change of user undoes that. */
void merge_follow_parent(const struct frame_writer *out);
