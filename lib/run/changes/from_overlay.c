#include "run/changes/from_overlay.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/fd.h"
#include "run/changes/auto_run.h"
#include "run/changes/git_names.h"
#include "run/changes/ignored.h"
#include "run/changes/layer.h"
#include "sandbox/workspace/archive.h"

#define CANDIDATE_BYTES_MAX ((size_t)(64 * MIB))

/* A file or a link that may have changed, and is yet to be read. */
struct candidate {
    const char *path;
    mode_t lower_mode, upper_mode; /* 0: there is none */
    int64_t lower_size, upper_size;
};

struct walk {
    const struct workdir *workdir;
    const struct overlay *top;
    struct change_set *set;
    struct overlay_findings *findings;
    struct pool *scratch;
    struct strings hidden; /* sorted */
    struct ignore_reader ignores;
    struct {
        struct candidate *items;
        size_t count;
    } candidates;
    size_t candidate_bytes;
    size_t entries;
    int64_t deadline_ms;
};

struct directory {
    const char *path;
    int lower, upper;
    bool is_merged; /* what the upper layer does not name is still there */
    struct ignore_scope scope;
};

struct entry {
    const char *name;
    const char *path;
    const char *host_path;
    struct stat lower, upper; /* zeroed where there is none */
};

static void walk_dir(struct walk *walk, struct directory *dir);

static bool is_file_or_link(mode_t mode)
{
    return S_ISREG(mode) || S_ISLNK(mode);
}

static bool holds_hidden(const struct walk *walk, const char *path)
{
    for (size_t i = 0; i < walk->hidden.count; i++)
        if (path_beneath(walk->hidden.items[i], path))
            return true;
    return false;
}

static bool has(int dir, const char *name)
{
    return dir >= 0 && faccessat(dir, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* One need not be called .git. The search for secrets goes by the same names, and cleans files
 * there whose old content must reach no patch. */
static bool is_git_dir(int dir)
{
    return has(dir, "HEAD") && ((has(dir, "objects") && has(dir, "refs")) || has(dir, "commondir"));
}

/* An overlay shows what lies under a mount, so the program never saw the files in one. */
static bool is_mount(int dir)
{
    struct statx info;
    return dir >= 0 && statx(dir, "", AT_EMPTY_PATH, 0, &info) == 0 &&
           (info.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

static void note_git_dir(struct walk *walk, const struct entry *entry)
{
    if (S_ISDIR(entry->upper.st_mode))
        strings_add(walk->set->pool, &walk->findings->git_dirs,
                    pool_strdup(walk->set->pool, entry->host_path));
    const bool is_usual = strcmp(entry->name, ".git") == 0 ||
                          is_same_text(entry->host_path, walk->workdir->git_common_dir);
    if (!is_usual || !S_ISDIR(entry->upper.st_mode) || !S_ISDIR(entry->lower.st_mode))
        change_set_omit(walk->set, OMIT_GIT, entry->path);
}

static void read_gitignore(struct walk *walk, struct directory *dir, const char *host_path)
{
    static const char name[] = ".gitignore";
    AUTO_BUF struct buf text = {0};
    struct stat upper, lower;
    if (!layer_stat(dir->upper, name, &upper) || !layer_stat(dir->lower, name, &lower))
        return;
    bool is_read = false;
    if (upper.st_size <= PROGRAM_GITIGNORE_BYTES_MAX && S_ISREG(upper.st_mode))
        is_read = git_spend(&walk->ignores.git, 100 * (size_t)upper.st_size, name) &&
                  layer_read(LAYER_UPPER, dir->upper, name, upper.st_size, &text);
    else if (S_ISREG(lower.st_mode) && (upper.st_mode ? S_ISREG(upper.st_mode) : dir->is_merged))
        is_read = layer_read(LAYER_LOWER, dir->lower, name, GIT_TEXT_BYTES_MAX, &text);
    if (is_read)
        dir->scope.rules_after =
            ignore_rules_push(walk->scratch, dir->scope.rules_after,
                              strlen(host_path) + !ends_with(host_path, "/"), buf_bytes(&text));
}

/* Either layer has a directory there. */
static void visit_dir(struct walk *walk, const struct directory *parent, const struct entry *entry)
{
    const bool was_dir = S_ISDIR(entry->lower.st_mode), is_dir = S_ISDIR(entry->upper.st_mode);
    if (!(is_dir && git_lists_after(&walk->ignores, &parent->scope, entry->host_path, true)) &&
        !(was_dir && git_lists_before(&walk->ignores, &parent->scope, entry->host_path, true))) {
        change_set_omit(walk->set, OMIT_IGNORED, entry->path);
        return;
    }
    AUTO_FD int lower = was_dir ? layer_open_dir(LAYER_LOWER, parent->lower, entry->name) : -1;
    AUTO_FD int upper = is_dir ? layer_open_dir(LAYER_UPPER, parent->upper, entry->name) : -1;
    if (was_dir != (lower >= 0) || is_dir != (upper >= 0) || is_mount(lower)) {
        change_set_omit(walk->set, OMIT_UNREADABLE, entry->path);
        return;
    }
    if (is_git_dir(lower)) {
        note_git_dir(walk, entry);
        return;
    }
    struct directory dir = {
        entry->path, lower, upper, parent->is_merged && is_dir && !is_opaque(upper),
        ignore_scope_enter(&walk->ignores, &parent->scope, entry->host_path, was_dir)};
    if (dir.scope.before.top_len != parent->scope.before.top_len)
        hooks_find(walk->set->pool, &dir.scope.before, walk->top->path, &walk->findings->hooks);
    read_gitignore(walk, &dir, entry->host_path);
    walk_dir(walk, &dir);
    if (!was_dir && dir_is_empty(upper, "."))
        change_set_omit(walk->set, OMIT_EMPTY_DIR, entry->path);
    if (!is_dir && walk->set->removed_dirs.count < CHANGE_COUNT_MAX)
        strings_add(walk->set->pool, &walk->set->removed_dirs,
                    pool_strdup(walk->set->pool, entry->path));
}

/* Either layer has something else there. */
static void visit_file(struct walk *walk, const struct directory *dir, const struct entry *entry)
{
    const mode_t lower = entry->lower.st_mode, upper = entry->upper.st_mode;
    const bool was_file = is_file_or_link(lower), is_file = is_file_or_link(upper);
    const bool was_special = lower && !was_file && !S_ISDIR(lower);
    if (!(upper && !S_ISDIR(upper) &&
          git_lists_after(&walk->ignores, &dir->scope, entry->host_path, false)) &&
        !(lower && !S_ISDIR(lower) &&
          git_lists_before(&walk->ignores, &dir->scope, entry->host_path, false))) {
        change_set_omit(walk->set, OMIT_IGNORED, entry->path);
        return;
    }
    if (was_special || (upper && !is_file && !S_ISDIR(upper)))
        change_set_omit(walk->set, was_special && is_file ? OMIT_UNREADABLE : OMIT_SPECIAL,
                        entry->path);
    if (was_special || (!was_file && !is_file))
        return;
    walk->candidate_bytes += sizeof(struct candidate) + strlen(entry->path);
    if (walk->candidate_bytes > CANDIDATE_BYTES_MAX)
        change_set_omit(walk->set, OMIT_COUNT, entry->path);
    else
        POOL_PUSH(walk->scratch, &walk->candidates,
                  (struct candidate){pool_strdup(walk->scratch, entry->path), was_file ? lower : 0,
                                     is_file ? upper : 0, was_file ? entry->lower.st_size : 0,
                                     is_file ? entry->upper.st_size : 0});
}

static void visit(struct walk *walk, const struct directory *dir, const char *name)
{
    AUTO_POOL struct pool pool = {0};
    struct entry entry = {name, path_join(&pool, dir->path, name)};
    entry.host_path = path_join(&pool, walk->top->path, entry.path);
    if (!layer_stat(dir->upper, name, &entry.upper) ||
        !layer_stat(dir->lower, name, &entry.lower)) {
        change_set_omit(walk->set, OMIT_UNREADABLE, entry.path);
        return;
    }
    if (is_whiteout(&entry.upper))
        entry.upper = (struct stat){0};
    const mode_t lower = entry.lower.st_mode, upper = entry.upper.st_mode;
    if (sorted_strings_have(&walk->hidden, entry.path)) {
        if (upper)
            change_set_omit(walk->set, OMIT_HIDDEN, entry.path);
    } else if (strcmp(name, ".git") == 0) {
        note_git_dir(walk, &entry);
    } else if (git_refuses_path(name, S_ISLNK(lower) || S_ISLNK(upper))) {
        change_set_omit(walk->set, OMIT_GIT, entry.path);
    } else if (archive_path_is_too_deep(entry.path)) {
        change_set_omit(walk->set, OMIT_DEPTH, entry.path);
    } else {
        if (upper && !S_ISDIR(upper) && S_ISDIR(lower) && holds_hidden(walk, entry.path)) {
            change_set_omit(walk->set, OMIT_HIDDEN, entry.path);
            entry.upper = (struct stat){0};
        }
        if (S_ISDIR(lower) || S_ISDIR(upper))
            visit_dir(walk, dir, &entry);
        if ((lower && !S_ISDIR(lower)) || (entry.upper.st_mode && !S_ISDIR(upper)))
            visit_file(walk, dir, &entry);
    }
}

static void walk_dir(struct walk *walk, struct directory *dir)
{
    AUTO_POOL struct pool pool = {0};
    struct strings names = {0};
    const size_t room = CHANGE_ENTRIES_MAX - walk->entries;
    const char *path = *dir->path ? dir->path : ".";
    if (!layer_list(&pool, dir->upper, room, &names) ||
        (!dir->is_merged && !layer_list(&pool, dir->lower, room, &names))) {
        change_set_omit(walk->set, errno == E2BIG ? OMIT_COUNT : OMIT_UNREADABLE, path);
        return;
    }
    walk->entries += names.count;
    strings_sort(&names);
    for (size_t i = 0; i < names.count; i++) {
        if (steady_ms() > walk->deadline_ms) {
            change_set_omit(walk->set, OMIT_TIME, path);
            return;
        }
        if (i == 0 || strcmp(names.items[i - 1], names.items[i]) != 0)
            visit(walk, dir, names.items[i]);
    }
}

/* A file is copied up once it is opened for writing, however large it is. */
static bool is_unchanged(const struct overlay *top, const struct candidate *file)
{
    enum { PIECE_BYTES = 32 * 1024 };
    if (git_mode(file->lower_mode) != git_mode(file->upper_mode) ||
        file->lower_size != file->upper_size)
        return false;
    AUTO_FD int lower = layer_open_file(LAYER_LOWER, top->lower, file->path);
    AUTO_FD int upper = layer_open_file(LAYER_UPPER, top->upper, file->path);
    char a[PIECE_BYTES], b[PIECE_BYTES];
    for (;;) {
        const ssize_t count = read(lower, a, sizeof a);
        if (count < 0 || read(upper, b, sizeof b) != count || memcmp(a, b, (size_t)count) != 0)
            return false;
        if (count == 0)
            return true;
    }
}

static bool read_version(struct pool *pool, enum layer layer, int top, const char *path,
                         int64_t size, struct file_version *version)
{
    AUTO_BUF struct buf content = {0};
    if (!version->mode)
        return true;
    if (!layer_read(layer, top, path, size, &content))
        return false;
    version->content = buf_keep(&content, pool);
    return true;
}

static void read_candidate(struct walk *walk, const struct candidate *file)
{
    struct change_set *set = walk->set;
    const struct overlay *top = walk->top;
    if (is_unchanged(top, file) ||
        !change_set_admit(set, file->path, file->lower_size + MIN(file->upper_size, INT64_MAX / 2)))
        return;
    struct change change = {
        pool_strdup(set->pool, file->path), {file->lower_mode}, {file->upper_mode}};
    AUTO_POOL struct pool pool = {0};
    AUTO_FD int dir = layer_open_dir(LAYER_LOWER, top->lower, path_dirname(&pool, file->path));
    struct stat now;
    if (!read_version(set->pool, LAYER_LOWER, top->lower, file->path, file->lower_size,
                      &change.before) ||
        !read_version(set->pool, LAYER_UPPER, top->upper, file->path, file->upper_size,
                      &change.after) ||
        !layer_stat(dir, path_basename(file->path), &now)) {
        change_set_omit(set, OMIT_UNREADABLE, file->path);
        return;
    }
    change.is_conflict = change.before.mode && has_changed_since(&now, walk->workdir->began);
    change_set_add(set, change);
}

/* The small ones first, so that a large file cannot crowd out the edits to the source. */
static int compare_sizes(const void *a, const void *b)
{
    const struct candidate *first = a, *second = b;
    const int64_t size = MAX(first->lower_size, first->upper_size);
    const int64_t other = MAX(second->lower_size, second->upper_size);
    return size != other ? (size < other ? -1 : 1) : strcmp(first->path, second->path);
}

void changes_from_overlay(const struct workdir *workdir, const struct strings *reserved,
                          struct change_set *set, struct overlay_findings *out)
{
    AUTO_POOL struct pool scratch = {0};
    const struct overlay *top = &workdir->overlays.items[0];
    struct walk walk = {workdir, top,      set,
                        out,     &scratch, .deadline_ms = steady_ms() + CHANGE_SEARCH_MS};
    AUTO_FD int upper = layer_open_dir(LAYER_UPPER, top->upper, "");
    AUTO_FD int lower = layer_open_dir(LAYER_LOWER, top->lower, "");
    if (upper < 0 || lower < 0) {
        change_set_omit(set, OMIT_UNREADABLE, ".");
        return;
    }
    if (dir_is_empty(upper, "."))
        return;
    if (is_git_dir(lower) || git_refuses_path(top->path, false)) {
        change_set_omit(set, OMIT_GIT, ".");
        strings_add(set->pool, &out->git_dirs, top->path);
        return;
    }
    strings_add_all(&scratch, &walk.hidden, &workdir->hidden);
    strings_add_all(&scratch, &walk.hidden, reserved);
    strings_sort(&walk.hidden);
    struct directory dir = {"", lower, upper, true,
                            ignore_scope_open(&walk.ignores, &scratch, top->path)};
    const struct git_scope *git = &dir.scope.before;
    if (git->repo.top)
        set->prefix = path_beneath(top->path, git->repo.top);
    set->uses_sha256 = git->config.uses_sha256;
    hooks_find(set->pool, git, top->path, &out->hooks);
    read_gitignore(&walk, &dir, top->path);
    walk_dir(&walk, &dir);
    out->ignore_trouble = walk.ignores.trouble;

    if (walk.candidates.count == 0)
        return;
    hooks_follow_links(set->pool, top->path, &workdir->links, &out->hooks);
    qsort(walk.candidates.items, walk.candidates.count, sizeof(struct candidate), compare_sizes);
    for (size_t i = 0; i < walk.candidates.count; i++)
        read_candidate(&walk, &walk.candidates.items[i]);
}
