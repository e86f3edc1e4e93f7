#include "run/install/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"

const char *const npm_scratch_names[] = {".cache", ".tmp", ".vite", ".vite-temp"};

/* The slash that ends the first directory which `path` does not share with the path before it. */
static const char *first_new_dir(const char *path, const char *before)
{
    for (; *path && *path == *before; before++)
        path++;
    return strchr(path, '/');
}

void tree_measure(struct package_tree *tree, const struct bundle *bundle)
{
    enum { RECORD_BYTES_PER_PACKAGE = 1024 };
    int64_t blocks =
        2 + (int64_t)bundle->installed.count * RECORD_BYTES_PER_PACKAGE / TREE_BLOCK_BYTES;
    const char *before = "";
    tree->installed = bundle->installed;
    tree->file_count = tree->file_bytes = 0;
    for (size_t i = 0; i < bundle->files.count; i++) {
        const struct file *file = &bundle->files.items[i];
        for (const char *at = first_new_dir(file->path, before); at; at = strchr(at + 1, '/'))
            blocks++;
        before = file->path;
        blocks += (int64_t)file->content.len / TREE_BLOCK_BYTES + 1;
        if (is_bytecode(file->path))
            continue;
        tree->file_count++;
        tree->file_bytes += (int64_t)file->content.len;
    }
    tree->disk_bytes = blocks * TREE_BLOCK_BYTES;
}

static bool write_file(int dir, const char *path, struct bytes content, mode_t mode)
{
    AUTO_FD int fd = openat(dir, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 && fd_write_all(fd, content.data, content.len) && fchmod(fd, mode) == 0;
}

bool tree_stage(const struct package_tree *tree)
{
    json_auto_t *doc = doc_new("package_tree");
    put_text(doc, "tenant_id", tree->tenant_id);
    put_text(doc, "ecosystem", ecosystem_names[tree->ecosystem]);
    put_integer(doc, "file_count", tree->file_count);
    put_integer(doc, "file_bytes", tree->file_bytes);
    put_integer(doc, "disk_bytes", tree->disk_bytes);
    put_integer(doc, "ttl_ms", tree->ttl_ms);
    installed_put(doc, &tree->installed);
    AUTO_BUF struct buf line = {0};
    doc_add_line(&line, doc);
    return write_file(tree->fd, STAGED_RECORD, buf_bytes(&line), 0600);
}

/* Open to all, whatever the umask, since the sandbox's user may be another. */
static bool make_open_dir(int top, const char *path)
{
    return mkdirat(top, path, 0755) == 0 && fchmodat(top, path, 0755, 0) == 0;
}

static bool make_new_dirs(int top, const char *path, const char *before)
{
    AUTO_POOL struct pool pool = {0};
    for (const char *at = first_new_dir(path, before); at; at = strchr(at + 1, '/'))
        if (!make_open_dir(top, pool_strndup(&pool, path, (size_t)(at - path))))
            return false;
    return true;
}

/* The only links in a tree. They come last, so that nothing is written through one. */
static bool link_scratch_dirs(const struct package_tree *tree)
{
    AUTO_POOL struct pool pool = {0};
    for (size_t i = 0; tree->ecosystem == ECOSYSTEM_NPM && i < LEN(npm_scratch_names); i++)
        if (symlinkat(path_join(&pool, NPM_SCRATCH_DIR, npm_scratch_names[i]), tree->fd,
                      path_join(&pool, package_dirs[ECOSYSTEM_NPM], npm_scratch_names[i])) != 0 &&
            errno != EEXIST)
            return false;
    return true;
}

bool tree_write(const struct package_tree *tree, const struct files *files, int64_t deadline_ms)
{
    const char *before = "";
    if (files->count == 0 && !make_open_dir(tree->fd, package_dirs[tree->ecosystem]))
        return false;
    for (size_t i = 0; i < files->count; i++) {
        const struct file *file = &files->items[i];
        errno = ETIME;
        if (cancel_cause() || steady_ms() >= deadline_ms ||
            !make_new_dirs(tree->fd, file->path, before) ||
            !write_file(tree->fd, file->path, file->content, file->is_executable ? 0755 : 0644))
            return false;
        before = file->path;
    }
    /* Or a power failure could leave a record with empty files. */
    return link_scratch_dirs(tree) && syncfs(tree->fd) == 0 &&
           renameat(tree->fd, STAGED_RECORD, tree->fd, TREE_RECORD) == 0;
}

bool tree_describe(struct pool *pool, struct package_tree *tree, const char *record)
{
    static const struct range any = {UNIT_COUNT, 0, DOC_INTEGER_MAX};
    AUTO_BUF struct buf text = {0};
    if (!file_read(tree->fd, record, BUNDLE_HEAD_BYTES_MAX, &text))
        return false;
    struct error err;
    const struct node root = {.value = doc_keep(pool, doc_parse(buf_bytes(&text), 1, &err))};
    tree->tenant_id = doc_text(root.value, "tenant_id");
    tree->installed = (struct installed_list){0};
    const bool is_whole =
        doc_is(root.value, "package_tree") && tree->tenant_id &&
        read_envelope(&root, "package_tree", &err) &&
        read_choice(FIELD(&root, "ecosystem"), NAMES(ecosystem_names), &tree->ecosystem, &err) &&
        read_quantity(FIELD(&root, "file_count"), &any, &tree->file_count, &err) &&
        read_quantity(FIELD(&root, "file_bytes"), &any, &tree->file_bytes, &err) &&
        read_quantity(FIELD(&root, "disk_bytes"), &any, &tree->disk_bytes, &err) &&
        read_quantity(FIELD(&root, "ttl_ms"), &any, &tree->ttl_ms, &err) &&
        installed_read(pool, FIELD(&root, "installed"), &tree->installed, &err);
    errno = EBADMSG;
    return is_whole;
}

struct tree_reader {
    struct pool *pool;
    bool with_bytecode;
    struct files *files;
    int64_t files_left;
    int64_t bytes_left;
};

static bool read_file(struct tree_reader *reader, int dir, const char *path,
                      const struct stat *info)
{
    if (is_bytecode(path) && !reader->with_bytecode)
        return true;
    if (!is_bytecode(path)) {
        reader->files_left--;
        reader->bytes_left -= info->st_size;
    }
    const size_t size = (size_t)info->st_size;
    errno = EBADMSG;
    if (reader->files_left < 0 || reader->bytes_left < 0)
        return false;
    AUTO_BUF struct buf content = {0};
    if (!file_read(dir, path_basename(path), size, &content))
        return false;
    POOL_PUSH(reader->pool, reader->files,
              (struct file){path, buf_keep(&content, reader->pool), info->st_mode & S_IXUSR});
    return true;
}

static bool read_dir(struct tree_reader *reader, int parent, const char *path)
{
    AUTO_DIR DIR *dir = dir_open_at(parent, path_basename(path));
    for (const char *name; dir && (name = dir_next(dir));) {
        const char *entry = path_join(reader->pool, path, name);
        struct stat info;
        if (fstatat(dirfd(dir), name, &info, AT_SYMLINK_NOFOLLOW) != 0 ||
            (S_ISDIR(info.st_mode) && !read_dir(reader, dirfd(dir), entry)) ||
            (S_ISREG(info.st_mode) && !read_file(reader, dirfd(dir), entry, &info)))
            return false;
    }
    return dir && errno == 0;
}

bool tree_read(struct pool *pool, const struct package_tree *tree, bool with_bytecode,
               struct files *out)
{
    struct tree_reader reader = {pool, with_bytecode, out, tree->file_count, tree->file_bytes};
    *out = (struct files){0};
    if (!read_dir(&reader, tree->fd, package_dirs[tree->ecosystem]))
        return false;
    if (out->count > 1)
        qsort(out->items, out->count, sizeof *out->items, file_compare_paths);
    errno = EBADMSG;
    return reader.files_left == 0 && reader.bytes_left == 0;
}
