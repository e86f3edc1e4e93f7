/* What a contract's globs missed. */
#include <inttypes.h>

#include "core/base/clock.h"
#include "run/artifact/batch.h"

void batch_warn_of_unmatched(const struct batch *batch, const struct strings *globs)
{
    enum { MATCHING_MS_MAX = 5000 }; /* a glob can be made to take a second for one name */
    const struct artifact_list *list = &batch->result->artifacts;
    const int64_t deadline_ms = steady_ms() + MATCHING_MS_MAX;
    for (size_t i = 0; i < globs->count; i++) {
        bool may_match = false;
        for (size_t at = 0; at < list->count && !may_match; at++)
            may_match = steady_ms() > deadline_ms ||
                        glob_selects(globs->items[i], list->items[at].path,
                                     list->items[at].fate == FATE_LINK ? ENTRY_LINK : ENTRY_FILE);
        if (!may_match)
            strings_add(batch->pool, &batch->result->warnings,
                        pool_printf(batch->pool,
                                    "the artifact glob \"%s\" matches no file that the run created "
                                    "or changed",
                                    globs->items[i]));
    }
}

void batch_warn_of_left_behind(const struct batch *batch)
{
    const int64_t count = batch->result->artifacts.left_behind.count;
    const struct strings *paths = &batch->result->artifacts.left_behind.paths;
    if (paths->count > 0)
        strings_add(
            batch->pool, &batch->result->warnings,
            pool_printf(batch->pool,
                        "%" PRId64 " changed %s %.200s; --artifact GLOB selects others", count,
                        count == 1 ? "file was left behind:" : "files were left behind, such as",
                        paths->items[0]));
}
