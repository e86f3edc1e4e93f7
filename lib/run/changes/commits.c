#include "run/changes/commits.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/directory.h"
#include "core/os/fd.h"
#include "run/changes/notes.h"
#include "run/changes/refs.h"

#define OBJECT_BYTES_MAX (2 * GIB) /* of all repositories together, as are the next two */
enum { OBJECT_COUNT_MAX = 200000, GIT_DIRS_MAX = 1000, REFS_NAMED_MAX = 5 };

struct saver {
    struct pool *pool;
    const char *name;
    struct change_store *store;
    struct strings *notes;
    int64_t bytes;
    size_t objects;
    size_t git_dirs;
    unsigned saved;
};

struct git_dir {
    const char *path;
    int upper;
    int lower;         /* -1: the program made it */
    struct pairs refs; /* those that it set */
};

static bool has(int dir, const char *name)
{
    struct stat info;
    return layer_stat(dir, name, &info) && info.st_mode && !is_whiteout(&info);
}

static bool is_object_file(const char *dir, const char *name)
{
    static const char hex[] = "0123456789abcdef";
    if (strcmp(dir, "pack") == 0)
        return is_word(name, "-.") && (ends_with(name, ".pack") || ends_with(name, ".idx"));
    return strlen(dir) == 2 && strspn(dir, hex) == 2 && strspn(name, hex) == strlen(name);
}

/* Those that the host lacks. git also copies one up by touching it. */
static bool list_objects(struct saver *saver, const struct git_dir *git, struct strings *paths)
{
    struct pool *pool = saver->pool;
    struct strings dirs = {0};
    AUTO_FD int objects = layer_open_dir(LAYER_UPPER, git->upper, "objects");
    if (!layer_list(pool, objects, OBJECT_COUNT_MAX - saver->objects, &dirs))
        return false;
    saver->objects += dirs.count;
    for (size_t i = 0; i < dirs.count; i++) {
        AUTO_FD int dir = layer_open_dir(LAYER_UPPER, objects, dirs.items[i]);
        struct strings names = {0};
        if (!layer_list(pool, dir, OBJECT_COUNT_MAX - saver->objects, &names))
            return false;
        saver->objects += names.count;
        for (size_t j = 0; j < names.count; j++) {
            const char *path = pool_printf(pool, "objects/%s/%s", dirs.items[i], names.items[j]);
            if (is_object_file(dirs.items[i], names.items[j]) && has(dir, names.items[j]) &&
                !has(git->lower, path))
                strings_add(pool, paths, path);
        }
    }
    return true;
}

static int create(int repo, const char *path)
{
    AUTO_POOL struct pool pool = {0};
    AUTO_FD int dir = dir_open(repo, path_dirname(&pool, path), 0700);
    return dir < 0
               ? -1
               : openat(dir, path_basename(path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static bool write_text(int repo, const char *path, const char *text)
{
    AUTO_FD int fd = create(repo, path);
    return fd >= 0 && fd_write_all(fd, text, strlen(text));
}

/* What is not a plain file is no object, and is passed over. */
static bool copy(struct saver *saver, enum layer layer, int from, int repo, const char *path)
{
    AUTO_FD int source = layer_open_file(layer, from, path);
    struct stat info;
    if (source < 0 || fstat(source, &info) != 0)
        return true;
    errno = EFBIG;
    if (info.st_size > OBJECT_BYTES_MAX - saver->bytes)
        return false;
    saver->bytes += info.st_size;
    AUTO_FD int target = create(repo, path);
    ssize_t count = 1;
    while (target >= 0 && count > 0)
        count = sendfile(target, source, NULL, (size_t)GIB);
    return count == 0;
}

static bool write_repo(struct saver *saver, const struct git_dir *git,
                       const struct strings *objects, int repo)
{
    AUTO_BUF struct buf refs = {0};
    for (size_t i = 0; i < git->refs.count; i++)
        buf_printf(&refs, "%s refs/sbx/%s/%s\n", git->refs.items[i].value, saver->name,
                   git->refs.items[i].name);
    for (size_t i = 0; i < objects->count; i++)
        if (!copy(saver, LAYER_UPPER, git->upper, repo, objects->items[i]))
            return false;
    const bool uses_sha256 = git->refs.count > 0 && strlen(git->refs.items[0].value) > 40;
    AUTO_FD int refs_dir = dir_open(repo, "refs", 0700);
    return refs_dir >= 0 && write_text(repo, "packed-refs", buf_text(&refs)) &&
           write_text(repo, "config",
                      uses_sha256 ? "[core]\nbare = true\nrepositoryFormatVersion = 1\n"
                                    "[extensions]\nobjectFormat = sha256\n"
                                  : "[core]\nbare = true\n") &&
           write_text(repo, "objects/info/alternates",
                      git->lower < 0 ? "" : pool_printf(saver->pool, "%s/objects\n", git->path)) &&
           copy(saver, LAYER_LOWER, git->lower, repo, "shallow") &&
           write_text(repo, "HEAD", "ref: refs/heads/main\n");
}

static void add_ref_names(struct buf *out, const struct pairs *refs)
{
    AUTO_POOL struct pool pool = {0};
    struct strings names = {0};
    for (size_t i = 0; i < refs->count; i++)
        strings_add(&pool, &names, refs->items[i].name);
    text_add_names(out, &names, REFS_NAMED_MAX);
}

static void save(struct saver *saver, const struct git_dir *git, const struct strings *objects,
                 struct buf *note)
{
    const char *name = pool_printf(saver->pool, "commits-%u.git", ++saver->saved);
    AUTO_FD int repo = change_store_open(saver->store, name);
    if (repo < 0 || !write_repo(saver, git, objects, repo)) {
        buf_printf(note, "the commits that were made inside are lost: cannot write %s: %s",
                   change_store_path(saver->store, name), strerror(errno));
        (void)dir_remove(saver->store->state->fd, path_join(saver->pool, saver->store->name, name));
        return;
    }
    if (git->refs.count == 0) {
        buf_add_text(note, "the refs of a reftable were not read; to find the commits that were "
                           "made inside, run: git fsck --lost-found, in ");
        buf_add_text(note, shell_word(saver->pool, change_store_path(saver->store, name)));
        return;
    }
    buf_add_text(note, "commits were made inside, on ");
    add_ref_names(note, &git->refs);
    if (git->lower < 0) {
        buf_printf(note, " of the new %s; to get them into a repository, run: git", git->path);
    } else {
        buf_add_text(note, "; to get them, run: git --git-dir ");
        buf_add_text(note, shell_word(saver->pool, git->path));
    }
    buf_add_text(note, " fetch ");
    buf_add_text(note, shell_word(saver->pool, change_store_path(saver->store, name)));
    buf_add_text(note, " 'refs/sbx/*:refs/sbx/*'");
}

static struct pairs refs_set(struct pool *pool, const struct git_dir *git)
{
    const struct pairs after = refs_read(pool, LAYER_UPPER, git->upper);
    const struct pairs before = after.count > 0 ? refs_read(pool, LAYER_LOWER, git->lower) : after;
    struct pairs changed = {0};
    for (size_t i = 0; i < after.count; i++)
        if (!is_same_text(refs_find(&before, after.items[i].name), after.items[i].value))
            POOL_PUSH(pool, &changed, after.items[i]);
    return changed;
}

static void save_commits(struct saver *saver, struct git_dir *git)
{
    AUTO_BUF struct buf note = {0};
    struct strings objects = {0};
    AUTO_POOL struct pool pool = {0};
    git->refs = refs_set(&pool, git);
    if (git->refs.count == 0 && !has(git->upper, "reftable"))
        return;
    if (!list_objects(saver, git, &objects)) {
        buf_printf(&note, "the commits that were made in %s are lost: it has over %d new objects",
                   git->path, OBJECT_COUNT_MAX);
    } else if (objects.count > 0) {
        save(saver, git, &objects, &note);
    } else if (git->refs.count > 0) {
        buf_printf(&note,
                   "refs in %s were set inside, to commits that it had, and not kept: ", git->path);
        add_ref_names(&note, &git->refs);
    }
    if (note.len > 0)
        strings_add(saver->store->pool, saver->notes, buf_keep(&note, saver->store->pool).data);
}

/* The git directories of submodules are in modules/, under names that may have slashes. */
static void visit(struct saver *saver, const char *path, int upper, int lower)
{
    AUTO_POOL struct pool pool = {0};
    const bool is_repo = has(upper, "objects") || has(lower, "objects");
    struct strings names = {0};
    if (is_repo) {
        save_commits(saver, &(struct git_dir){path, upper, lower});
        strings_add(&pool, &names, "modules");
    } else {
        (void)!layer_list(&pool, upper, GIT_DIRS_MAX, &names);
    }
    for (size_t i = 0; i < names.count && strlen(path) < PATH_MAX / 8; i++) {
        AUTO_FD int next_upper = layer_open_dir(LAYER_UPPER, upper, names.items[i]);
        AUTO_FD int next_lower = layer_open_dir(LAYER_LOWER, lower, names.items[i]);
        if (next_upper >= 0 && saver->git_dirs++ < GIT_DIRS_MAX)
            visit(saver, path_join(&pool, path, names.items[i]), next_upper, next_lower);
    }
}

static void visit_in(struct saver *saver, const struct overlay *overlay, const char *path)
{
    const char *inside = path_beneath(path, overlay->path);
    AUTO_FD int top = layer_open_dir(LAYER_UPPER, overlay->upper, "");
    AUTO_FD int upper = layer_open_dir(LAYER_UPPER, top, inside);
    AUTO_FD int lower = layer_open_dir(LAYER_LOWER, overlay->lower, inside);
    if (upper >= 0 && saver->git_dirs++ < GIT_DIRS_MAX)
        visit(saver, path, upper, lower);
}

void commits_save(const struct workdir *workdir, const struct strings *git_dirs, const char *name,
                  struct change_store *store, struct strings *notes)
{
    AUTO_POOL struct pool pool = {0};
    struct saver saver = {&pool, name, store, notes};
    const struct overlay *overlays = workdir->overlays.items;
    for (size_t i = 1; i < workdir->overlays.count; i++)
        visit_in(&saver, &overlays[i], overlays[i].path);
    for (size_t i = 0; i < git_dirs->count; i++)
        visit_in(&saver, &overlays[0], git_dirs->items[i]);
    if (saver.git_dirs > GIT_DIRS_MAX)
        strings_add(store->pool, notes,
                    "there are too many git directories, so commits in some of them may be lost");
}
