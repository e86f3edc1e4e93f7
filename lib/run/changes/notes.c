#include "run/changes/notes.h"

#include <inttypes.h>

#include "core/base/text.h"
#include "run/changes/auto_run.h"
#include "sandbox/workspace/export_request.h"

enum { NAMED_MAX = 10, WARNED_MAX = 200, NOTE_BYTES = 500 };

struct reporter {
    const struct job *job;
    struct change_report *report;
};

static void add_note(const struct reporter *reporter, struct buf *text)
{
    struct pool *pool = reporter->job->pool;
    strings_add(pool, &reporter->report->notes, buf_keep(text, pool).data);
}

/* In as many notes as it takes, so that long names cannot push another out of sight. */
static void name_all(const struct reporter *reporter, const char *lead, const struct strings *paths,
                     size_t most, int64_t count)
{
    AUTO_BUF struct buf text = {0};
    const size_t named = MIN(paths->count, most);
    for (size_t i = 0; i < named; i++) {
        if (text.len > NOTE_BYTES)
            add_note(reporter, &text);
        buf_printf(&text, "%s", text.len > 0 ? ", " : lead);
        text_add_quoted(&text, bytes_of(paths->items[i]));
    }
    if (count > (int64_t)named)
        buf_printf(&text, " and %" PRId64 " more", count - (int64_t)named);
    if (text.len > 0)
        add_note(reporter, &text);
}

static void warn_of(const struct reporter *reporter, const char *lead, const struct strings *paths)
{
    name_all(reporter, lead, paths, WARNED_MAX, (int64_t)paths->count);
}

static bool are_all_caches(const struct strings *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        if (!is_byproduct(paths->items[i]) || ends_with(paths->items[i], "node_modules"))
            return false;
    return true;
}

static void report_omitted(const struct reporter *reporter, const struct change_set *set,
                           bool is_asked_for)
{
    struct pool *pool = reporter->job->pool;
    const char *const causes[OMIT_END] = {
        [OMIT_IGNORED] = "git ignores them",
        [OMIT_EMPTY_DIR] = "a patch holds no empty directory",
        [OMIT_SPECIAL] = "a patch holds no FIFO, socket or device",
        [OMIT_GIT] = "git reserves these names",
        [OMIT_HIDDEN] = "they would replace what was hidden from the program",
        [OMIT_SIZE] = pool_printf(pool, "a patch holds %s of old and new content",
                                  quantity_format(set->max_bytes, UNIT_BYTES).text),
        [OMIT_COUNT] = "there are too many files",
        [OMIT_DEPTH] = "their paths are too long or too deep",
        [OMIT_UNREADABLE] = "they cannot be read and compared",
        [OMIT_TIME] = "the search took too long",
    };
    for (size_t i = 0; i < OMIT_END; i++) {
        struct omitted *omitted = &reporter->report->omitted[i];
        omitted->count = set->omitted[i].count;
        for (size_t j = 0; j < set->omitted[i].paths.count; j++)
            strings_add(pool, &omitted->paths,
                        changes_mask_text(reporter->job, set->omitted[i].paths.items[j]));
        if (i != OMIT_IGNORED || is_asked_for || !are_all_caches(&omitted->paths))
            name_all(reporter,
                     pool_printf(pool, "changes that were not kept, since %s: ", causes[i]),
                     &omitted->paths, NAMED_MAX, omitted->count);
    }
}

static void report_findings(const struct reporter *reporter, const char *verb,
                            const struct pairs *findings)
{
    AUTO_BUF struct buf text = {0};
    for (size_t i = 0; i < MIN(findings->count, NAMED_MAX); i++) {
        text_add_quoted(&text, bytes_of(changes_mask_text(reporter->job, findings->items[i].name)));
        buf_printf(&text, " %s: %s", verb, findings->items[i].value);
        if (i + 1 == NAMED_MAX && findings->count > NAMED_MAX)
            buf_printf(&text, "; %zu more files too", findings->count - NAMED_MAX);
        add_note(reporter, &text);
    }
}

void report_changes(const struct job *job, const struct change_set *set,
                    const struct judgement *judgement, const struct strings *hooks,
                    bool is_asked_for, struct change_report *report)
{
    const struct reporter reporter = {job, report};
    AUTO_POOL struct pool pool = {0};
    struct strings unasked = {0}, links = {0}, conflicts = {0};
    for (size_t i = 0; i < set->count; i++) {
        const struct change *change = &set->items[i];
        const struct reported_change entry = {
            change->is_quarantined ? changes_mask_text(job, change->path) : change->path,
            change_kind(change), change->is_quarantined,
            change->after.mode && runs_unasked(change->path, hooks)};
        POOL_PUSH(job->pool, &report->changes, entry);
        if (entry.runs_unasked)
            strings_add(&pool, &unasked, entry.path);
        if (makes_outward_link(change))
            strings_add(&pool, &links, entry.path);
        if (change->is_conflict)
            strings_add(&pool, &conflicts, entry.path);
    }
    report_omitted(&reporter, set, is_asked_for);
    report_findings(&reporter, "is quarantined", &judgement->quarantined);
    report_findings(&reporter, "needs a look", &judgement->suspect);
    warn_of(&reporter,
            "these changed on the host too, and the patch would undo that: ", &conflicts);
    warn_of(&reporter, "these links may lead out of the directory, or into .git: ", &links);
    warn_of(&reporter,
            "read these first, since tools on the host may run them unasked: ", &unasked);
}

const char *shell_word(struct pool *pool, const char *text)
{
    if (is_word(text, "-_./@=+"))
        return text;
    AUTO_BUF struct buf word = {0};
    for (; *text; text++)
        buf_printf(&word, *text == '\'' ? "'\\%c'" : "%c", *text);
    return pool_printf(pool, "'%s'", buf_text(&word));
}
