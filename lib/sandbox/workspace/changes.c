#include "sandbox/workspace/changes.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/path.h"
#include "core/os/fd.h"
#include "sandbox/workspace/archive.h"
#include "sandbox/workspace/entry.h"
#include "sandbox/workspace/watches.h"

/* What is past these bounds is not followed, or has no hash. */
enum { NAMES_MAX = 256 * 1024 };
#define PATH_BYTES_MAX (32 * MIB)
#define HASHED_BYTES_MAX (16 * GIB)

enum { VISITS_PER_READ = 512 }; /* so that our own opens do not fill the queue of events */

enum doubt {
    DOUBT_NONE,
    DOUBT_OPENED, /* it is unchanged, unless it is now open for writing */
    DOUBT_CONTENT,
};

struct tracked_file {
    const char *path;
    uint64_t hash; /* at the mark */
    int64_t size;
    mode_t type;
    bool has_hash;

    /* When it was last looked at. */
    ino_t inode;
    struct timespec changed;
    uint64_t current_hash;
    bool differs;
    bool has_links;
    bool has_writer;
    bool is_recent; /* another change in the same tick would leave its time as it is */
    enum doubt doubt;
};

struct snapshot {
    struct pool pool;
    struct tracked_file *items; /* in order of path */
    size_t count;
    size_t names;
    int64_t path_bytes;
    int64_t hashed_bytes;
    bool is_whole;
};

struct change_tracker {
    int workspace;
    uint64_t key;
    struct watches watches;
    struct snapshot marked;
    bool has_changes;
    bool has_doubts;  /* some file may be in doubt, or have a writer */
    bool doubts_all;  /* and that is not yet noted in each */
    bool doubts_link; /* and that is not yet noted under its other names */
    size_t visits;
    uint8_t new_names[16 * KIB]; /* a bit for the hash of each that was made since the mark */
};

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct tracked_file *)a)->path, ((const struct tracked_file *)b)->path);
}

static struct tracked_file *find(const struct snapshot *snapshot, const char *path)
{
    return snapshot->count == 0 ? NULL
                                : bsearch(&(struct tracked_file){path}, snapshot->items,
                                          snapshot->count, sizeof *snapshot->items, compare_paths);
}

static void raise_doubt(struct change_tracker *tracker, struct tracked_file *file, enum doubt doubt)
{
    file->doubt = MAX(file->doubt, doubt);
    tracker->has_doubts = true;
    tracker->doubts_link |= file->has_links;
}

static size_t bit_of(const struct change_tracker *tracker, const char *path)
{
    return hash_of_entry(tracker->key, path, false, 0) % (sizeof tracker->new_names * CHAR_BIT);
}

/* A name that is neither followed nor new was removed while a descriptor stayed open through it,
 * and may stand for any file. */
static void note_other_name(struct change_tracker *tracker, enum watch_event event,
                            const char *path)
{
    const size_t bit = bit_of(tracker, path);
    uint8_t *byte = &tracker->new_names[bit / CHAR_BIT];
    const uint8_t mask = (uint8_t)(1U << bit % CHAR_BIT);
    if (event == WATCH_CREATED)
        *byte |= mask;
    else if (event == WATCH_OPENED && !(*byte & mask))
        tracker->doubts_all = true;
}

static void note_event(void *context, enum watch_event event, const char *path)
{
    struct change_tracker *tracker = context;
    tracker->has_changes |= event >= WATCH_STATUS;
    tracker->doubts_all |= event == WATCH_LOST;
    struct tracked_file *file = path ? find(&tracker->marked, path) : NULL;
    if (file)
        raise_doubt(tracker, file, event == WATCH_OPENED ? DOUBT_OPENED : DOUBT_CONTENT);
    else if (path)
        note_other_name(tracker, event, path);
}

/* We open files and change their modes. Anything else is from a process that was still dying. */
static void note_foreign_event(void *context, enum watch_event event, const char *path)
{
    if (event != WATCH_OPENED && event != WATCH_STATUS)
        note_event(context, event, path);
}

static void skip_own_events(struct change_tracker *tracker)
{
    watches_read(&tracker->watches, note_foreign_event, tracker);
}

static int compare_inodes(const void *a, const void *b)
{
    const ino_t left = (*(struct tracked_file *const *)a)->inode;
    const ino_t right = (*(struct tracked_file *const *)b)->inode;
    return (left > right) - (left < right);
}

/* An event tells only the name by which the file was opened. */
static void share_doubts_among_links(const struct snapshot *marked)
{
    AUTO_FREE struct tracked_file **links =
        (struct tracked_file **)must_malloc(marked->count * sizeof(struct tracked_file *));
    size_t count = 0;
    for (size_t i = 0; i < marked->count; i++)
        if (marked->items[i].has_links)
            links[count++] = &marked->items[i];
    qsort((void *)links, count, sizeof(struct tracked_file *), compare_inodes);
    for (size_t first = 0, end = 0; first < count; first = end) {
        enum doubt doubt = DOUBT_NONE;
        for (; end < count && links[end]->inode == links[first]->inode; end++)
            doubt = MAX(doubt, links[end]->doubt);
        for (size_t i = first; i < end; i++)
            links[i]->doubt = doubt;
    }
}

/* `has_run`: programs have run since the files were last looked at. */
static void gather_doubts(struct change_tracker *tracker, bool has_run)
{
    watches_read(&tracker->watches, note_event, tracker);
    tracker->doubts_all |= has_run && tracker->watches.is_partial;
    tracker->has_changes |= tracker->doubts_all;
    if (!tracker->has_changes && !tracker->has_doubts)
        return;
    for (size_t i = 0; i < tracker->marked.count; i++) {
        struct tracked_file *file = &tracker->marked.items[i];
        /* A new hard link is reported only under its own name. */
        const bool may_hide = file->has_writer || (file->is_recent && tracker->has_changes);
        if (S_ISREG(file->type) && (tracker->doubts_all || (has_run && may_hide)))
            raise_doubt(tracker, file, DOUBT_CONTENT);
    }
    if (tracker->doubts_link)
        share_doubts_among_links(&tracker->marked);
    tracker->doubts_all = tracker->doubts_link = false;
}

/* The kernel grants no read lease on a file that is open for writing, or mapped so. If the lease
 * were broken meanwhile, its usual signal would end this process. */
static bool may_have_writer(int fd)
{
    if (fcntl(fd, F_SETSIG, SIGURG) != 0 || fcntl(fd, F_SETLEASE, F_RDLCK) != 0)
        return true;
    (void)fcntl(fd, F_SETLEASE, F_UNLCK);
    return false;
}

static bool hash_file(uint64_t key, int fd, int64_t size, uint64_t *out)
{
    struct keyed_hash hash = {key};
    char piece[32 * KIB];
    for (ssize_t got; size > 0; size -= got) {
        got = TEMP_FAILURE_RETRY(read(fd, piece, sizeof piece));
        if (got <= 0)
            return false;
        keyed_hash_add(&hash, (struct bytes){piece, (size_t)got});
    }
    *out = keyed_hash_end(&hash);
    return true;
}

static bool has_status(const struct tracked_file *file, const struct stat *info)
{
    return file->inode == info->st_ino && file->changed.tv_sec == info->st_ctim.tv_sec &&
           file->changed.tv_nsec == info->st_ctim.tv_nsec;
}

static void note_status(struct tracked_file *file, const struct stat *info)
{
    struct timespec tick = {0};
    (void)clock_gettime(CLOCK_REALTIME_COARSE, &tick);
    file->inode = info->st_ino;
    file->changed = info->st_ctim;
    file->has_links = info->st_nlink > 1;
    file->is_recent = file_stamp_at(info->st_ctim).modified_ns >= file_stamp_at(tick).modified_ns;
    file->doubt = DOUBT_NONE;
}

/* Of a plain file of the size that it had. False if its content cannot be known. */
static bool examine(struct change_tracker *tracker, struct tracked_file *file, int dir,
                    const char *name, const struct stat *info)
{
    const bool is_only_opened = file->doubt == DOUBT_OPENED && has_status(file, info);
    struct stat opened;
    AUTO_FD int fd = entry_open_file(dir, name, info->st_mode, &opened);
    if (fd < 0)
        return false;
    note_status(file, &opened);
    file->has_writer = may_have_writer(fd);
    tracker->has_doubts |= file->has_writer;
    return (is_only_opened && !file->has_writer) ||
           (file->has_hash && hash_file(tracker->key, fd, file->size, &file->current_hash));
}

/* Leaves `differs` true if the file is not as it was at the mark, or may not be. Returns whether
 * `current_hash` is then right. */
static bool refresh(struct change_tracker *tracker, struct tracked_file *file, int dir,
                    const char *name, const struct stat *info)
{
    const bool is_alike = file->type == (info->st_mode & S_IFMT) && file->size == info->st_size;
    if (is_alike && has_status(file, info) && (!file->doubt || !S_ISREG(file->type)))
        return true;
    const bool is_known =
        is_alike && S_ISREG(file->type) && examine(tracker, file, dir, name, info);
    file->differs = !is_known || file->current_hash != file->hash;
    if (!is_known)
        file->inode = 0; /* no file's, so that it is not taken for known the next time */
    return is_known;
}

bool change_tracker_is_unchanged(struct change_tracker *tracker, int dir, const char *name,
                                 const char *path, const struct stat *info)
{
    if (++tracker->visits % VISITS_PER_READ == 0)
        skip_own_events(tracker);
    struct tracked_file *file = find(&tracker->marked, path);
    return file && refresh(tracker, file, dir, name, info) && !file->differs;
}

static bool is_untouched(struct change_tracker *tracker, const struct tracked_file *file)
{
    AUTO_FD int dir = entry_open_parent(tracker->workspace, file->path);
    const char *name = path_basename(file->path);
    struct stat info;
    return dir >= 0 && fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
           has_status(file, &info) &&
           change_tracker_is_unchanged(tracker, dir, name, file->path, &info);
}

/* No name has changed, so each file is still at its path. */
static void settle_doubts(struct change_tracker *tracker)
{
    bool has_writer = false;
    for (size_t i = 0; i < tracker->marked.count && !tracker->has_changes; i++) {
        const struct tracked_file *file = &tracker->marked.items[i];
        if (file->doubt && S_ISREG(file->type) && !is_untouched(tracker, file))
            tracker->has_changes = true;
        has_writer |= file->has_writer;
    }
    tracker->has_doubts = has_writer || tracker->has_changes;
    skip_own_events(tracker);
}

bool change_tracker_has_changes(struct change_tracker *tracker)
{
    gather_doubts(tracker, true);
    if (!tracker->has_changes && tracker->has_doubts)
        settle_doubts(tracker);
    return tracker->has_changes;
}

struct marking {
    struct change_tracker *tracker;
    struct snapshot next;
    char path[ARCHIVE_PATH_MAX + 1];
};

static void mark_file(struct marking *marking, int dir, const char *name, const char *path,
                      const struct stat *info)
{
    struct change_tracker *tracker = marking->tracker;
    struct snapshot *next = &marking->next;
    struct tracked_file *old = find(&tracker->marked, path);
    const bool may_hash =
        S_ISREG(info->st_mode) && info->st_size <= HASHED_BYTES_MAX - next->hashed_bytes;
    struct tracked_file file = {
        .size = info->st_size, .type = info->st_mode & S_IFMT, .has_hash = may_hash};
    if (old && refresh(tracker, old, dir, name, info))
        file = *old;
    else if (!S_ISREG(file.type))
        note_status(&file, info);
    else if (!examine(tracker, &file, dir, name, info))
        file.has_hash = false;
    file.path = path;
    file.hash = file.current_hash;
    file.differs = false;
    file.has_hash &= may_hash;
    next->is_whole &= file.inode != 0;
    next->hashed_bytes += file.has_hash ? file.size : 0;
    POOL_PUSH(&next->pool, next, file);
}

static void mark_dir(struct marking *marking, int parent, const char *name, const char *path,
                     mode_t mode);

static void mark_names(struct marking *marking, DIR *dir, const char *dir_path)
{
    struct snapshot *next = &marking->next;
    for (const char *name; (name = dir_next(dir));) {
        if (++marking->tracker->visits % VISITS_PER_READ == 0)
            skip_own_events(marking->tracker);
        next->path_bytes += snprintf(marking->path, sizeof marking->path, "%s%s%s", dir_path,
                                     *dir_path ? "/" : "", name);
        if (++next->names > NAMES_MAX || next->path_bytes > PATH_BYTES_MAX) {
            errno = E2BIG;
            break;
        }
        const char *path = pool_strdup(&next->pool, marking->path);
        struct stat info;
        if (archive_path_is_too_deep(path) ||
            fstatat(dirfd(dir), name, &info, AT_SYMLINK_NOFOLLOW) != 0)
            next->is_whole = false;
        else if (S_ISDIR(info.st_mode))
            mark_dir(marking, dirfd(dir), name, path, info.st_mode & ALLPERMS);
        else
            mark_file(marking, dirfd(dir), name, path, &info);
    }
    next->is_whole &= errno == 0;
}

static void mark_dir(struct marking *marking, int parent, const char *name, const char *path,
                     mode_t mode)
{
    const mode_t needed = S_IRUSR | S_IXUSR;
    const bool is_unlocked = (mode & needed) != needed && entry_chmod(parent, name, mode | needed);
    AUTO_DIR DIR *dir = dir_open_at(parent, name);
    if (dir) {
        watches_add(&marking->next.pool, &marking->tracker->watches, dirfd(dir), path);
        mark_names(marking, dir, path);
    } else {
        marking->next.is_whole = false;
    }
    if (is_unlocked)
        entry_chmod(parent, name, mode);
}

void change_tracker_mark(struct change_tracker *tracker)
{
    gather_doubts(tracker, false);
    watches_reset(&tracker->watches);
    memset(tracker->new_names, 0, sizeof tracker->new_names);
    tracker->has_changes = false;
    struct marking marking = {tracker, {.is_whole = true}};
    struct snapshot *next = &marking.next;
    mark_dir(&marking, tracker->workspace, ".", "", S_IRWXU);
    if (next->count > 1)
        qsort(next->items, next->count, sizeof *next->items, compare_paths);
    pool_free(&tracker->marked.pool);
    tracker->marked = *next;
    /* A file may be written through a name that is not followed. */
    tracker->watches.is_partial |= !next->is_whole;
    /* An event that came in the middle was noted in the list that has just gone. */
    tracker->doubts_all |= tracker->has_changes;
    tracker->has_doubts = true;
    skip_own_events(tracker);
}

struct change_tracker *change_tracker_open(int workspace)
{
    const uint64_t key = hash_key_new();
    if (!key)
        return NULL;
    struct change_tracker *tracker = must_malloc(sizeof *tracker);
    *tracker = (struct change_tracker){workspace, key, {-1}, .has_changes = true};
    return tracker;
}

void change_tracker_free(struct change_tracker *tracker)
{
    if (!tracker)
        return;
    fd_close(&tracker->watches.fd);
    pool_free(&tracker->marked.pool);
    free(tracker);
}
