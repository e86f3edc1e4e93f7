/* Why files were not exported: a denial for those that were selected, with the field that would
 * change it, and a warning for what the globs missed. Denials also go into the audit log, so none
 * quotes a file. */
#include <inttypes.h>

#include "core/base/clock.h"
#include "run/artifact/batch.h"

static const struct {
    const char *why; /* NULL: as the first such file's detail says, which is in our own words */
    const char *field;
} causes[FATE_EXPORTED] = {
    [FATE_LINK] = {"links never leave, so write a copy", "artifacts.paths"},
    [FATE_SPECIAL] = {"only plain files leave", "artifacts.paths"},
    [FATE_NAME] = {"the name is not safe, so choose a plain one", "artifacts.paths"},
    [FATE_DEPTH] = {"the path is too long or too deep", "artifacts.paths"},
    [FATE_UNREADABLE] = {"it cannot be read", "artifacts.paths"},
    [FATE_MAX_BYTES] = {"past the limit on size", "artifacts.max_bytes"},
    [FATE_MAX_COUNT] = {"past the limit on count", "artifacts.max_count"},
    [FATE_OVERFLOW] = {"past the limit on count", "artifacts.max_count"},
    [FATE_TYPE] = {"the contract does not list the type", "artifacts.types"},
    [FATE_STORE] = {NULL, "--artifacts-dir, --state-dir"},
    [FATE_UNINSPECTED] = {NULL, "artifacts.inspect_timeout"},
    [FATE_UNSCANNED] = {NULL, "artifacts.scanner"},
    [FATE_SCANNER] = {"the scanner found something", "artifacts.scanner"},
    [FATE_HAZARD + HAZARD_MISLEADING] = {"the extension misleads, so name it for what it holds",
                                         "artifacts.accept"},
    [FATE_HAZARD + HAZARD_SECRET] = {"a secret was found", "artifacts.accept"},
    [FATE_HAZARD +
        HAZARD_ACTIVE] = {"active content was found, so write it with no script, macro or formula",
                          "artifacts.accept"},
    [FATE_HAZARD + HAZARD_UNSAFE_ARCHIVE] = {"not safe to unpack", "artifacts.accept"},
    [FATE_HAZARD + HAZARD_UNREADABLE] = {"encrypted or damaged", "artifacts.accept"},
    [FATE_HAZARD + HAZARD_BOMB] = {"too large when unpacked",
                                   "artifacts.max_expanded_bytes, artifacts.max_expansion_ratio"},
};

static void deny(const struct batch *batch, enum fate fate, const char *detail)
{
    if (causes[fate].field)
        POOL_PUSH(batch->pool, &batch->result->denials,
                  (struct denial){"artifacts", detail, causes[fate].field});
}

void batch_deny(const struct batch *batch, struct unlisted unlisted)
{
    const struct artifact_list *list = &batch->result->artifacts;
    for (enum fate fate = 0; fate < FATE_EXPORTED; fate++) {
        const struct artifact *first = NULL;
        size_t count = 0;
        for (size_t i = 0; i < list->count; i++)
            if (list->items[i].fate == fate && count++ == 0)
                first = &list->items[i];
        if (first)
            deny(batch, fate,
                 pool_printf(batch->pool, "%zu %s %s: %s", count,
                             count == 1 ? "file was" : "files were",
                             artifact_status(first) == ARTIFACT_REFUSED ? "refused" : "quarantined",
                             causes[fate].why ? causes[fate].why : first->detail));
    }
    for (enum withheld cause = WITHHELD_KIND; cause < WITHHELD_UNSELECTED; cause++) {
        const enum fate fate = fate_of_withheld(cause, ENTRY_FILE);
        if (unlisted.causes & (1U << cause))
            deny(batch, fate,
                 pool_printf(batch->pool,
                             "%" PRId64 " more were refused than are listed, some or all as: %s",
                             unlisted.count, causes[fate].why));
    }
}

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
