#include "contract/result/artifact_notes.h"

#include <string.h>

#include "core/base/text.h"

/* There can be a thousand files past the count, all with the same cause and fix. */
enum { PAST_COUNT_NAMED_MAX = 20 };

static const char *note_of_file(struct pool *pool, const json_t *artifact)
{
    const char *location = doc_text(artifact, "location");
    return pool_printf(pool, "%.300s was %s%s%s: %s", doc_text(artifact, "path"),
                       doc_text(artifact, "status"), location ? " as " : " and not kept",
                       location ? location : "",
                       doc_text(artifact, "detail") ?: doc_text(artifact, "reason"));
}

/* One that starts "3 files were" only sums up what the files' own lines say. */
static bool sums_up_files(const char *detail)
{
    const size_t digits = strspn(detail, "0123456789");
    return digits > 0 && starts_with(detail + digits, " file");
}

struct strings artifact_notes(struct pool *pool, const json_t *result)
{
    struct strings notes = {0};
    size_t past_count = 0;
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(result, "artifacts"), i, item) {
        const char *reason = doc_text(item, "reason");
        if (reason && (strcmp(reason, "max_count") != 0 || ++past_count <= PAST_COUNT_NAMED_MAX))
            strings_add(pool, &notes, note_of_file(pool, item));
    }
    if (past_count > PAST_COUNT_NAMED_MAX)
        strings_add(pool, &notes,
                    pool_printf(pool,
                                "%zu more are past the count; the result lists them, and the "
                                "state directory's provenance/ those that were kept",
                                past_count - PAST_COUNT_NAMED_MAX));
    json_array_foreach (json_object_get(result, "denials"), i, item)
        if (is_same_text(doc_text(item, "limit"), "artifacts") &&
            !sums_up_files(doc_text(item, "detail")))
            strings_add(
                pool, &notes,
                pool_printf(pool, "%s (%s)", doc_text(item, "detail"), doc_text(item, "field")));
    return notes;
}
