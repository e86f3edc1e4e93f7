#include "run/changes/from_workspace.h"

#include <stdlib.h>
#include <string.h>

#include "contract/source/git_repo.h"
#include "contract/source/ignore.h"
#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "run/changes/git_names.h"
#include "run/changes/ignored.h"

enum { GITIGNORE_COUNT_MAX = 10000 };

/* A directory that the archive is in. */
struct level {
    const char *path;
    const struct ignore_rules *rules;
    bool is_left_out; /* all that is new in it, and that has been said */
    bool is_new_and_empty;
};

struct collector {
    struct change_set *set;
    struct pool *scratch;
    struct files base;   /* sorted, as are the next two */
    struct files others; /* what the run was given besides */
    struct files gitignores;
    bool *is_seen; /* for each of `base` */
    struct level levels[FILES_DEPTH_MAX + 2];
    size_t depth;
    int64_t deadline_ms;
    bool is_taking;
    struct buf content;
};

static struct file_version version_of(const struct file *file)
{
    if (!file || file->kind == FILE_DIR)
        return (struct file_version){0};
    return (struct file_version){(file->kind == FILE_LINK ? S_IFLNK : S_IFREG) |
                                     file_mode(file, false),
                                 file->content.len > 0 ? file->content : bytes_of("")};
}

static bool add_content(void *context, struct bytes content, struct error *err)
{
    (void)err;
    struct collector *collector = context;
    if (collector->is_taking)
        buf_add(&collector->content, content.data, content.len);
    return true;
}

static bool begin_gitignore(void *context, const struct archive_member *entry, struct error *err)
{
    (void)err;
    ((struct collector *)context)->is_taking =
        !entry->withheld && entry->size <= PROGRAM_GITIGNORE_BYTES_MAX;
    return true;
}

static bool finish_gitignore(void *context, const struct archive_member *entry, struct error *err)
{
    (void)err;
    struct collector *collector = context;
    struct pool *pool = collector->scratch;
    if (collector->is_taking)
        POOL_PUSH(
            pool, &collector->gitignores,
            (struct file){pool_strdup(pool, entry->path), buf_keep(&collector->content, pool)});
    return true;
}

/* They come first, so that what they ignore need not be held in memory. */
static bool read_gitignores(struct sandbox *sandbox, struct collector *collector, struct error *err)
{
    const struct export_request request = {.paths = {(const char *[]){"**/.gitignore", NULL}, 1},
                                           .max_bytes = GIT_TEXT_BYTES_MAX,
                                           .max_count = GITIGNORE_COUNT_MAX};
    struct archive_reader reader = {&request,
                                    {begin_gitignore, add_content, finish_gitignore, collector}};
    const bool ok = sandbox->backend->export(sandbox, &reader, err);
    files_sort(&collector->gitignores);
    return ok;
}

static void enter(struct collector *collector, struct level level)
{
    struct pool *pool = collector->scratch;
    const char *path = path_join(pool, level.path, ".gitignore");
    const struct file *file =
        files_find(&collector->gitignores, path) ?: files_find(&collector->base, path);
    if (file && file->kind == FILE_PLAIN)
        level.rules = ignore_rules_push(pool, level.rules, strlen(path) - strlen(".gitignore"),
                                        file->content);
    level.path = pool_strdup(pool, level.path);
    collector->levels[collector->depth++] = level;
}

/* Returns the level of the directory that holds `path`. */
static struct level *leave_for(struct collector *collector, const char *path)
{
    struct level *level = &collector->levels[collector->depth - 1];
    for (; collector->depth > 1 && !path_beneath(path, level->path); level--, collector->depth--)
        if (level->is_new_and_empty)
            change_set_omit(collector->set, OMIT_EMPTY_DIR, level->path);
    level->is_new_and_empty = false;
    return level;
}

/* What is not in the contract, and so cannot be tracked. The ignore files above the directory are
 * not known here, so caches and packages count as ignored too. */
static bool leaves_out_new(struct collector *collector, const struct level *parent,
                           const struct archive_member *entry)
{
    if (parent->is_left_out)
        return true;
    enum omission cause = OMIT_IGNORED;
    if (git_refuses_path(entry->path, entry->kind == ENTRY_LINK))
        cause = OMIT_GIT;
    else if (poll_timeout_until(collector->deadline_ms) == 0)
        cause = OMIT_TIME;
    else if (!is_byproduct(entry->path) &&
             ignore_match(parent->rules, entry->path, entry->kind == ENTRY_DIR) != MATCH_PLAIN)
        return false;
    change_set_omit(collector->set, cause, entry->path);
    return true;
}

static void keep_as_it_was(struct collector *collector, const char *path)
{
    for (size_t i = 0; i < collector->base.count; i++)
        collector->is_seen[i] |= path_beneath(collector->base.items[i].path, path) != NULL;
}

static void note_withheld(struct collector *collector, const struct archive_member *entry)
{
    static const enum omission causes[WITHHELD_END] = {
        [WITHHELD_KIND] = OMIT_SPECIAL,  [WITHHELD_BYTES] = OMIT_SIZE,
        [WITHHELD_COUNT] = OMIT_COUNT,   [WITHHELD_DEPTH] = OMIT_DEPTH,
        [WITHHELD_CROWDED] = OMIT_COUNT, [WITHHELD_UNREADABLE] = OMIT_UNREADABLE};
    change_set_omit(collector->set, causes[entry->withheld], entry->path);
    if (entry->withheld != WITHHELD_KIND)
        keep_as_it_was(collector, entry->path);
}

static void begin_dir(struct collector *collector, const struct level *parent,
                      const struct archive_member *entry, bool is_given)
{
    struct level level = {entry->path, parent->rules};
    if (!is_given)
        level.is_left_out = leaves_out_new(collector, parent, entry);
    else /* it may be ignored and have tracked files; then only the new ones are named */
        level.is_left_out = parent->is_left_out;
    if (is_given && ignore_match(parent->rules, entry->path, true) == MATCH_PLAIN)
        level.rules = ignore_rules_push(collector->scratch, NULL, 0, bytes_of("*"));
    level.is_new_and_empty =
        !is_given && !level.is_left_out && strcmp(entry->path, OUTPUT_DIR) != 0;
    enter(collector, level);
}

static bool begin(void *context, const struct archive_member *entry, struct error *err)
{
    (void)err;
    struct collector *collector = context;
    const struct level *parent = leave_for(collector, entry->path);
    const struct file *given = files_find(&collector->base, entry->path);
    const bool is_other = files_find(&collector->others, entry->path);
    const struct file_version before = version_of(given);
    collector->is_taking = false;
    if (entry->kind == ENTRY_DIR && !entry->withheld) {
        begin_dir(collector, parent, entry, given || is_other);
        return true;
    }
    if (!given && is_other)
        return true;
    if (!before.mode && leaves_out_new(collector, parent, entry)) {
        if (entry->kind == ENTRY_DIR)
            keep_as_it_was(collector, entry->path);
    } else if (entry->withheld && entry->withheld != WITHHELD_UNCHANGED) {
        note_withheld(collector, entry);
    } else {
        if (given)
            collector->is_seen[given - collector->base.items] = true;
        collector->is_taking = (before.mode && entry->size == (int64_t)before.content.len) ||
                               change_set_admit(collector->set, entry->path,
                                                entry->size + (int64_t)before.content.len);
    }
    return true;
}

static void add(struct change_set *set, struct change change)
{
    if (git_refuses_path(change.path, S_ISLNK(change.before.mode) || S_ISLNK(change.after.mode)))
        change_set_omit(set, OMIT_GIT, change.path);
    else if (change_set_admit(set, change.path,
                              (int64_t)(change.before.content.len + change.after.content.len)))
        change_set_add(set, change);
}

static bool finish(void *context, const struct archive_member *entry, struct error *err)
{
    (void)err;
    struct collector *collector = context;
    struct pool *pool = collector->set->pool;
    if (!collector->is_taking)
        return true;
    const struct file_version before = version_of(files_find(&collector->base, entry->path));
    struct file_version after = {(entry->kind == ENTRY_LINK ? S_IFLNK : S_IFREG) | entry->mode};
    const bool is_same =
        before.mode &&
        (entry->withheld || bytes_equal(before.content, buf_bytes(&collector->content)));
    after.content = is_same ? before.content : buf_keep(&collector->content, pool);
    buf_free(&collector->content);
    if ((!is_same || git_mode(before.mode) != git_mode(after.mode)) &&
        (before.mode || !is_inline_code(&(struct file){entry->path, after.content})))
        add(collector->set, (struct change){pool_strdup(pool, entry->path), before, after});
    return true;
}

/* Code and inputs that came with a --dir are not in that directory, and a patch must apply there.
 */
static void sort_given(const struct job *job, struct collector *collector)
{
    const struct request *request = &job->contract->request;
    bool has_dir = false;
    for (size_t i = 0; i < request->files.count; i++)
        has_dir |= request->files.items[i].source != NULL;
    collector->others = files_concat(collector->scratch, &request->inputs, &(struct files){0});
    for (size_t i = 0; i < request->files.count; i++) {
        const struct file *file = &request->files.items[i];
        const bool is_base = has_dir ? file->source != NULL : !is_inline_code(file);
        struct files *list = is_base ? &collector->base : &collector->others;
        POOL_PUSH(collector->scratch, list, *file);
    }
    /* What the program made in out/ is an artifact, and the result says what became of it. */
    const struct artifact_list *artifacts = &job->result->artifacts;
    for (size_t i = 0; i < artifacts->count; i++)
        if (path_beneath(artifacts->items[i].path, OUTPUT_DIR))
            POOL_PUSH(collector->scratch, &collector->others,
                      (struct file){artifacts->items[i].path});
    files_sort(&collector->base);
    files_sort(&collector->others);
    collector->is_seen = pool_alloc(collector->scratch, collector->base.count, sizeof(bool));
}

static bool read_workspace(struct sandbox *sandbox, const struct job *job,
                           struct collector *collector, struct error *err)
{
    /* For a live sandbox, "unchanged" would mean since the last step. */
    struct export_request request = {
        true, .max_bytes = job->request.limits.of[LIMIT_WORKSPACE_BYTES] + 2 * CHANGE_BYTES_MAX,
        .max_count = CHANGE_ENTRIES_MAX, .only_changes = !job->request.is_live};
    if (request.only_changes) {
        request.baseline = baseline_new(collector->scratch, collector->base);
        if (!request.baseline.key)
            return fail_errno(err, REASON_ISOLATION, "cannot get random bytes");
    }
    struct archive_reader reader = {&request, {begin, add_content, finish, collector}};
    enter(collector, (struct level){""});
    if (!sandbox->backend->export(sandbox, &reader, err))
        return false;
    leave_for(collector, "");
    if (reader.unlisted.causes & ~(1U << WITHHELD_KIND))
        return fail(err, REASON_ISOLATION, "over %d paths are too large, too deep or unreadable",
                    ARCHIVE_LISTED_MAX);
    collector->set->omitted[OMIT_SPECIAL].count += MIN(reader.unlisted.count, INT32_MAX);
    return true;
}

bool changes_from_workspace(struct sandbox *sandbox, const struct job *job, struct change_set *set,
                            struct error *err)
{
    AUTO_POOL struct pool scratch = {0};
    struct collector collector = {set, &scratch, .deadline_ms = steady_ms() + CHANGE_SEARCH_MS};
    sort_given(job, &collector);
    const bool ok =
        read_gitignores(sandbox, &collector, err) && read_workspace(sandbox, job, &collector, err);
    buf_free(&collector.content);
    /* Without the whole archive, a file that did not arrive may well be there. */
    for (size_t i = 0; ok && i < collector.base.count; i++) {
        const struct file *file = &collector.base.items[i];
        if (!collector.is_seen[i] && file->kind != FILE_DIR)
            add(set, (struct change){file->path, version_of(file)});
    }
    return ok;
}
