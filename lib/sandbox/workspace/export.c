#include "sandbox/workspace/export.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/fd.h"
#include "sandbox/workspace/entry.h"

#define NAME_BYTES_MAX ((size_t)(16 * MIB))
enum { MATCHING_SECONDS_MAX = 5 }; /* a request's globs can take a second for one name */
enum { COMPARED_PIECE_BYTES = 16 * 1024 };
enum { STEPS_PER_PIECE = 4096, ENTRY_BYTES_MAX = ARCHIVE_HEAD_BYTES + ARCHIVE_PATH_MAX + PATH_MAX };

static size_t bytes_held(const struct export_level *level)
{
    return level->names.len + level->count * sizeof *level->sorted;
}

static void level_free(struct export_level *level)
{
    fd_close(&level->fd);
    buf_free(&level->names);
    free(level->sorted);
}

static void sort_names(const struct export_request *request, struct export_level *level)
{
    level->sorted = must_malloc(level->count * sizeof *level->sorted);
    const char *name = level->names.data;
    for (size_t i = 0; i < level->count; i++, name += strlen(name) + 1)
        level->sorted[i] = name;
    strings_sort(&(struct strings){level->sorted, level->count});
    for (size_t i = 0; level->path_len == 0 && i < level->count; i++) {
        name = level->sorted[i];
        if (export_puts_first(request, name)) {
            memmove((void *)(level->sorted + 1), (void *)level->sorted, i * sizeof *level->sorted);
            level->sorted[0] = name;
        }
    }
}

static void set_path(struct export_walk *walk, const struct export_level *level, const char *name)
{
    (void)snprintf(walk->path + level->path_len, sizeof walk->path - level->path_len, "%s%s",
                   level->path_len > 0 ? "/" : "", name);
}

static bool selects(struct export_walk *walk, enum entry_kind kind)
{
    const int64_t began_us = steady_us();
    const bool answer = export_selects(walk->request, walk->path, kind);
    walk->matching_us += steady_us() - began_us;
    return answer;
}

static bool leads_into(struct export_walk *walk)
{
    const int64_t began_us = steady_us();
    const bool answer = export_leads_into(walk->request, walk->path);
    walk->matching_us += steady_us() - began_us;
    return answer;
}

static bool is_overdue(const struct export_walk *walk)
{
    return !walk->request->is_whole && walk->matching_us / 1000000 >= MATCHING_SECONDS_MAX;
}

/* Whether a change at the walk's path is counted, where the request does not select it. */
static bool is_counted(const struct export_walk *walk)
{
    return export_wants_changes(walk->request) && !is_byproduct(walk->path);
}

static enum withheld list_names(struct export_walk *walk, struct export_level *level)
{
    AUTO_DIR DIR *dir = dir_open_at(level->fd, ".");
    for (const char *name; dir && (name = dir_next(dir)) && !is_overdue(walk);) {
        set_path(walk, level, name);
        if (!leads_into(walk) && !selects(walk, ENTRY_FILE)) {
            /* Names that are only counted must leave room for those that are selected. */
            const bool has_room = walk->name_bytes + bytes_held(level) < NAME_BYTES_MAX / 2;
            walk->unlisted.left_behind += is_counted(walk) && !has_room;
            if (!is_counted(walk) || !has_room)
                continue;
        }
        buf_add(&level->names, name, strlen(name) + 1);
        level->count++;
        if (walk->name_bytes + bytes_held(level) > NAME_BYTES_MAX)
            return WITHHELD_CROWDED;
    }
    return dir && errno == 0 ? WITHHELD_NOT : WITHHELD_UNREADABLE;
}

/* Makes the directory at the walk's path its deepest level. */
static enum withheld enter(struct export_walk *walk, int parent, const char *name)
{
    struct export_level level = {
        openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), strlen(walk->path)};
    const enum withheld withheld = level.fd < 0 ? WITHHELD_UNREADABLE : list_names(walk, &level);
    walk->path[level.path_len] = '\0';
    if (withheld) {
        level_free(&level);
        return withheld;
    }
    sort_names(walk->request, &level);
    walk->name_bytes += bytes_held(&level);
    walk->levels[walk->depth++] = level;
    return WITHHELD_NOT;
}

static const char *current_name(const struct export_level *level)
{
    return level->sorted[level->next - 1];
}

static void leave(struct export_walk *walk)
{
    struct export_level *level = &walk->levels[--walk->depth];
    if (level->is_unlocked) /* back, for the next export */
        entry_chmod(level[-1].fd, current_name(&level[-1]), level->mode);
    walk->name_bytes -= bytes_held(level);
    level_free(level);
}

static void withhold(struct export_walk *walk, struct archive_member entry, enum withheld cause,
                     struct buf *out)
{
    entry.withheld = cause;
    if (walk->listed++ < ARCHIVE_LISTED_MAX) {
        archive_add_member(out, &entry);
    } else {
        walk->unlisted.count++;
        walk->unlisted.causes |= 1U << cause;
    }
}

static void leave_behind(struct export_walk *walk, struct archive_member entry, struct buf *out)
{
    entry.withheld = WITHHELD_UNSELECTED;
    if (walk->left_behind++ < ARCHIVE_LEFT_BEHIND_MAX)
        archive_add_member(out, &entry);
    else
        walk->unlisted.left_behind++;
}

static enum entry_kind kind_of(const struct export_walk *walk, const struct stat *info)
{
    switch (info->st_mode & S_IFMT) {
    case S_IFREG:
        return info->st_nlink > 1 && !walk->request->is_whole ? ENTRY_HARD_LINK : ENTRY_FILE;
    case S_IFDIR:
        return ENTRY_DIR;
    case S_IFLNK:
        return ENTRY_LINK;
    case S_IFIFO:
        return ENTRY_FIFO;
    case S_IFSOCK:
        return ENTRY_SOCKET;
    default:
        return ENTRY_DEVICE;
    }
}

static struct archive_member entry_of(const struct export_walk *walk, const struct stat *info)
{
    return (struct archive_member){
        .kind = kind_of(walk, info),
        .path = walk->path,
        .size = S_ISREG(info->st_mode) || S_ISLNK(info->st_mode) ? info->st_size : 0,
        .mode = info->st_mode & 0777,
        .modified_ns = file_stamp_at(info->st_mtim).modified_ns,
    };
}

static enum withheld obstacle(const struct export_walk *walk, const struct archive_member *entry,
                              bool is_selected)
{
    if (archive_path_is_too_deep(entry->path))
        return WITHHELD_DEPTH;
    if (!is_selected) /* a directory on the way */
        return WITHHELD_NOT;
    if (!export_takes(walk->request, entry->kind))
        return WITHHELD_KIND;
    if (entry->size > walk->request->max_bytes - walk->bytes)
        return WITHHELD_BYTES;
    return walk->count < walk->request->max_count ? WITHHELD_NOT : WITHHELD_COUNT;
}

/* A link's text goes to `text`. A file is left open, for its content to follow. */
static enum withheld open_entry(struct export_walk *walk, int dir, const char *name,
                                const struct archive_member *entry, char text[PATH_MAX])
{
    if (entry->kind == ENTRY_LINK)
        return readlinkat(dir, name, text, PATH_MAX - 1) == entry->size ? WITHHELD_NOT
                                                                        : WITHHELD_UNREADABLE;
    if (entry->kind == ENTRY_DIR) {
        const mode_t needed = S_IRUSR | S_IXUSR;
        const bool is_changed =
            (entry->mode & needed) != needed && entry_chmod(dir, name, entry->mode | needed);
        const enum withheld cause = enter(walk, dir, name);
        if (!cause) {
            walk->levels[walk->depth - 1].is_unlocked = is_changed;
            walk->levels[walk->depth - 1].mode = entry->mode;
        }
        return cause;
    }
    fd_close(&walk->file);
    walk->file = entry_open_file(dir, name, entry->mode, &(struct stat){0});
    walk->file_left = walk->file < 0 ? 0 : entry->size;
    return walk->file < 0 ? WITHHELD_UNREADABLE : WITHHELD_NOT;
}

/* Enters a directory; hands over a file, or says why not. */
static void take(struct export_walk *walk, const struct archive_member *entry, bool is_selected,
                 struct buf *out)
{
    if (!is_selected && entry->kind != ENTRY_DIR) {
        leave_behind(walk, *entry, out);
        return;
    }
    const struct export_level *level = &walk->levels[walk->depth - 1];
    char text[PATH_MAX];
    enum withheld cause = obstacle(walk, entry, is_selected);
    if (cause || (cause = open_entry(walk, level->fd, current_name(level), entry, text))) {
        if (is_selected || leads_into(walk))
            withhold(walk, *entry, cause, out);
        else
            leave_behind(walk, *entry, out);
    } else if (is_selected) {
        walk->bytes += entry->size;
        walk->count++;
        archive_add_member(out, entry);
        if (entry->kind == ENTRY_LINK)
            buf_add(out, text, (size_t)entry->size);
    }
}

/* Whoever asked for a whole workspace has the content, but must learn that the file is there. */
static void pass_over(struct export_walk *walk, struct archive_member entry, struct buf *out)
{
    if (!walk->request->is_whole)
        return;
    const enum withheld cause = obstacle(walk, &entry, true);
    if (cause) {
        withhold(walk, entry, cause, out);
        return;
    }
    walk->bytes += entry.size;
    walk->count++;
    entry.withheld = WITHHELD_UNCHANGED;
    archive_add_member(out, &entry);
}

static bool may_pass_over(const struct export_request *request, enum entry_kind kind)
{
    return request->is_whole ? request->only_changes && kind == ENTRY_FILE : kind != ENTRY_DIR;
}

static bool is_worth_entering(struct export_walk *walk, int dir, const char *name)
{
    const bool may_select = leads_into(walk);
    if (may_select && walk->request->select != SELECT_OUTPUTS)
        return true;
    return (may_select || is_counted(walk)) && !is_byproduct_dir(dir, name, walk->path);
}

/* False if it cannot be what the baseline has. */
static bool begin_comparison(struct export_walk *walk, int dir, const char *name,
                             const struct archive_member *entry, bool is_selected)
{
    const struct baseline *baseline = &walk->request->baseline;
    const bool is_link = entry->kind == ENTRY_LINK;
    if (baseline->count == 0 ||
        (!is_link && entry->kind != ENTRY_FILE && entry->kind != ENTRY_HARD_LINK))
        return false;
    const struct fingerprint *before =
        baseline_find(baseline, hash_of_entry(baseline->key, entry->path, is_link, entry->size));
    char text[PATH_MAX];
    if (!before || open_entry(walk, dir, name, entry, text))
        return false;
    walk->comparison = (struct comparison){before, {baseline->key}, *entry, is_selected};
    if (is_link)
        keyed_hash_add(&walk->comparison.hash, (struct bytes){text, (size_t)entry->size});
    return true;
}

static bool visit(struct export_walk *walk, int dir, const char *name, struct buf *out)
{
    struct stat info;
    if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    const struct archive_member entry = entry_of(walk, &info);
    const bool is_selected = selects(walk, entry.kind);
    const bool is_of_interest = entry.kind == ENTRY_DIR ? is_worth_entering(walk, dir, name)
                                                        : is_selected || is_counted(walk);
    if (!is_of_interest)
        return true;
    const bool may_pass = may_pass_over(walk->request, entry.kind);
    if (may_pass && walk->request->only_changes && walk->tracker &&
        change_tracker_is_unchanged(walk->tracker, dir, name, walk->path, &info))
        pass_over(walk, entry, out);
    else if (!may_pass || !begin_comparison(walk, dir, name, &entry, is_selected))
        take(walk, &entry, is_selected, out);
    return true;
}

static bool add_content(struct export_walk *walk, size_t room, struct buf *out)
{
    const size_t wanted = (size_t)MIN((int64_t)room, walk->file_left);
    const ssize_t got = TEMP_FAILURE_RETRY(read(walk->file, buf_reserve(out, wanted), wanted));
    if (got == 0)
        errno = ENODATA;
    if (got <= 0)
        return false;
    buf_resize(out, out->len + (size_t)got);
    walk->file_left -= got;
    return true;
}

/* Reads a piece, with the end of `out` for room. After the last, it takes a file that differs. */
static bool compare_next(struct export_walk *walk, struct buf *out)
{
    struct comparison *comparison = &walk->comparison;
    const size_t kept = out->len;
    if (walk->file_left > 0) {
        if (!add_content(walk, COMPARED_PIECE_BYTES, out))
            return false;
        keyed_hash_add(&comparison->hash, (struct bytes){out->data + kept, out->len - kept});
        buf_resize(out, kept);
    }
    if (walk->file_left > 0)
        return true;
    if (keyed_hash_end(&comparison->hash) != comparison->before->content)
        take(walk, &comparison->entry, comparison->is_selected, out);
    else
        pass_over(walk, comparison->entry, out);
    comparison->before = NULL;
    return true;
}

static bool step(struct export_walk *walk, struct buf *out)
{
    if (is_overdue(walk)) {
        errno = ETIME;
        return false;
    }
    if (walk->depth == 0) {
        archive_add_end(out, walk->unlisted);
        walk->is_done = true;
        return true;
    }
    struct export_level *level = &walk->levels[walk->depth - 1];
    if (level->next == level->count) {
        leave(walk);
        return true;
    }
    const char *name = level->sorted[level->next++];
    set_path(walk, level, name);
    return visit(walk, level->fd, name, out);
}

bool export_walk_open(struct export_walk *walk, int workspace, const struct export_request *request)
{
    *walk = (struct export_walk){request, .file = -1};
    enum withheld cause = enter(walk, workspace, ".");
    if (cause == WITHHELD_UNREADABLE && errno == EACCES) {
        char path[32];
        (void)snprintf(path, sizeof path, "/proc/self/fd/%d", workspace);
        cause = chmod(path, S_IRWXU) == 0 ? enter(walk, workspace, ".") : cause;
    }
    if (cause == WITHHELD_CROWDED)
        errno = E2BIG;
    return !cause;
}

bool export_walk_next(struct export_walk *walk, struct buf *out)
{
    const size_t full = out->len + EXPORT_PIECE_BYTES;
    for (int i = 0; i < STEPS_PER_PIECE && !walk->is_done && out->len + ENTRY_BYTES_MAX < full; i++)
        if (!(walk->comparison.before ? compare_next(walk, out)
              : walk->file_left > 0   ? add_content(walk, full - out->len, out)
                                      : step(walk, out)))
            return false;
    return true;
}

void export_walk_free(struct export_walk *walk)
{
    while (walk->depth > 0)
        leave(walk);
    fd_close(&walk->file);
}

bool export_dir(int workspace, struct archive_reader *reader, struct error *err)
{
    return export_tracked_dir(workspace, NULL, reader, err);
}

bool export_tracked_dir(int workspace, struct change_tracker *tracker,
                        struct archive_reader *reader, struct error *err)
{
    CLEANUP(export_walk_free) struct export_walk walk;
    AUTO_BUF struct buf piece = {0};
    bool ok = export_walk_open(&walk, workspace, reader->request);
    walk.tracker = tracker;
    while (ok && !walk.is_done && (ok = export_walk_next(&walk, &piece))) {
        if (!archive_reader_feed(reader, buf_bytes(&piece), err))
            return false;
        buf_resize(&piece, 0);
    }
    if (!ok && errno == ETIME)
        return fail(err, REASON_ISOLATION,
                    "matching the workspace's names took over %d s; give fewer or simpler globs",
                    MATCHING_SECONDS_MAX);
    if (!ok && errno == E2BIG)
        return fail(err, REASON_SESSION_SIZE, "the workspace's top directory has too many names");
    return ok || fail_errno(err, REASON_ISOLATION, "cannot read the workspace");
}
