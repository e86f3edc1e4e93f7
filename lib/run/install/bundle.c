#include "run/install/bundle.h"

#include <stdlib.h>
#include <string.h>

#include "contract/request/manifest.h"
#include "core/base/path.h"
#include "core/base/text.h"

enum { WORD_MAX = 256 };

static bool read_word(const struct node *node, const char *others, const char **out,
                      struct error *err)
{
    return read_text(node, out, err) &&
           (!*out || (is_word(*out, others) && strlen(*out) <= WORD_MAX) ||
            fail_at(node, err, REASON_INSTALL, "this is not a plain word"));
}

static bool read_package(struct pool *pool, const struct node *node, const struct mirror *mirror,
                         struct installed_list *installed, struct error *err)
{
    static const char *const fields[] = {"name", "version", "hash"};
    struct installed_package package = {mirror->ecosystem};
    if (!read_object(node, NAMES(fields), err) || !read_required(FIELD(node, "name"), err) ||
        !read_word(FIELD(node, "name"), "-_.@/~", &package.name, err) ||
        !read_word(FIELD(node, "version"), "-_.+!", &package.version, err) ||
        !read_word(FIELD(node, "hash"), ":", &package.hash, err))
        return false;
    if (!mirror_allows(pool, mirror, package.name))
        return fail(err, REASON_INSTALL,
                    "the packages depend on %s, which is not in the policy's mirror.%s.allow",
                    package.name, ecosystem_names[mirror->ecosystem]);
    POOL_PUSH(pool, installed, package);
    return true;
}

/* Takes the content off the front of `rest`. */
static bool read_file(struct pool *pool, const struct node *node, const char *dir,
                      struct bytes *rest, struct file *file, struct error *err)
{
    static const char *const fields[] = {"path", "size", "executable"};
    const struct range within_rest = {UNIT_BYTES, 0, (int64_t)rest->len};
    const char *path = "";
    int64_t size = 0;
    if (!read_object(node, NAMES(fields), err) || !read_text(FIELD(node, "path"), &path, err) ||
        !read_quantity(FIELD(node, "size"), &within_rest, &size, err) ||
        !read_bool(FIELD(node, "executable"), &file->is_executable, err) ||
        !workspace_path_clean(pool, &path, err))
        return false;
    file->path = path_join(pool, dir, path);
    file->content = (struct bytes){rest->data, (size_t)size};
    *rest = (struct bytes){rest->data + size, rest->len - (size_t)size};
    return workspace_path_clean(pool, &file->path, err);
}

/* As strcmp, with the slash before all else, so that what is in a directory directly follows it. */
static int compare_by_component(const void *a, const void *b)
{
    const unsigned char *left = (const unsigned char *)((const struct file *)a)->path;
    const unsigned char *right = (const unsigned char *)((const struct file *)b)->path;
    for (; *left && *left == *right; left++)
        right++;
    return (*left == '/' ? 1 : 2 * *left) - (*right == '/' ? 1 : 2 * *right);
}

static bool sort_and_check(struct files *files, struct error *err)
{
    if (files->count > 1)
        qsort(files->items, files->count, sizeof *files->items, compare_by_component);
    for (size_t i = 1; i < files->count; i++)
        if (path_beneath(files->items[i].path, files->items[i - 1].path))
            return fail(err, REASON_INSTALL,
                        "the installer listed %.200s twice, or as a directory too",
                        files->items[i - 1].path);
    return true;
}

bool is_bytecode(const char *path)
{
    return path_beneath(path, package_dirs[ECOSYSTEM_PYTHON]) && ends_with(path, ".pyc") &&
           strstr(path, "/__pycache__/");
}

bool bundle_open(struct pool *pool, struct bytes bundle, const struct mirror *mirror,
                 struct bundle *out, struct error *err)
{
    *out = (struct bundle){0};
    const char *end =
        bundle.len ? memchr(bundle.data, '\n', MIN(bundle.len, BUNDLE_HEAD_BYTES_MAX)) : NULL;
    if (!end)
        return fail(err, REASON_INSTALL, "the installer did not list what it installed");
    const struct bytes head = {bundle.data, (size_t)(end - bundle.data)};
    struct bytes rest = {end + 1, bundle.len - head.len - 1};
    if ((int64_t)rest.len > mirror->max_bytes)
        return fail(err, REASON_INSTALL,
                    "the packages take %s, which is above the policy's mirror.%s.max_bytes",
                    size_format_rounded((int64_t)rest.len).text,
                    ecosystem_names[mirror->ecosystem]);

    const struct node root = {.value = doc_keep(pool, doc_parse(head, 1, err))};
    if (!root.value || !read_map(&root, 2, err))
        return false;
    const struct node packages = node_get(&root, "packages");
    const struct node entries = node_get(&root, "files");
    if (!read_required(&packages, err) || !read_required(&entries, err) ||
        !read_array(&packages, READ_LIST_MAX, err) || !read_array(&entries, FILES_COUNT_MAX, err))
        return false;
    for (size_t i = 0; i < json_array_size(packages.value); i++) {
        const struct node package = node_at(&packages, i);
        if (!read_package(pool, &package, mirror, &out->installed, err))
            return false;
    }
    for (size_t i = 0; i < json_array_size(entries.value); i++) {
        const struct node entry = node_at(&entries, i);
        struct file file = {0};
        if (!read_file(pool, &entry, package_dirs[mirror->ecosystem], &rest, &file, err))
            return false;
        POOL_PUSH(pool, &out->files, file);
    }
    if (rest.len > 0)
        return fail(err, REASON_INSTALL, "the installer wrote more than it listed");
    return sort_and_check(&out->files, err);
}
