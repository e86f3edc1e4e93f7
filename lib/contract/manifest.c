#include "contract/manifest.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"

bool workspace_path_clean(struct pool *pool, const char **path, struct error *err)
{
    const char *given = *path;
    if (*given == '/')
        return fail(err, REASON_BAD_INPUT, "\"%.200s\" is absolute; give a relative path", given);
    if (!utf8_is_valid(bytes_of(given)))
        return fail(err, REASON_BAD_INPUT, "the name \"%.200s\" is not UTF-8", given);

    AUTO_BUF struct buf clean = {0};
    size_t depth = 0;
    for (const char *at = given; *at; at += strspn(at, "/")) {
        size_t len = strcspn(at, "/");
        if (len == 2 && starts_with(at, ".."))
            return fail(err, REASON_BAD_INPUT, "\"%.200s\" has \"..\" in it, and must not", given);
        if (len > NAME_MAX)
            return fail(err, REASON_BAD_INPUT, "\"%.60s...\" has a name of more than %d bytes",
                        given, NAME_MAX);
        if (len > 1 || *at != '.') {
            buf_add_text(&clean, depth++ > 0 ? "/" : "");
            buf_add(&clean, at, len);
        }
        at += len;
    }
    if (depth == 0 || ends_with(given, "/"))
        return fail(err, REASON_BAD_INPUT, "\"%.200s\" does not name a file", given);
    if (clean.len > FILES_PATH_MAX || depth > FILES_DEPTH_MAX)
        return fail(err, REASON_BAD_INPUT,
                    "\"%.60s...\" is past the limit of %d bytes or %d folders deep", given,
                    FILES_PATH_MAX, FILES_DEPTH_MAX);
    if (clean.len != strlen(given))
        *path = buf_keep(&clean, pool).data;
    return true;
}

static bool verify(const struct node *node, struct file *file, struct error *err)
{
    const char *hash = doc_text(node->value, "sha256");
    const json_t *size = json_object_get(node->value, "size");
    file->sha256 = sha256_of(file->content);
    if (hash && strcmp(hash, file->sha256.hex) == 0 && json_is_integer(size) &&
        json_integer_value(size) == (json_int_t)file->content.len)
        return true;
    return fail_at(node, err, REASON_DIGEST,
                   "the content of %.200s is not what was sealed; make a new contract", file->path);
}

static bool read_file(struct pool *pool, const struct node *node, bool is_sealed, struct file *file,
                      struct error *err)
{
    static const char *const fields[] = {"path",       "content", "content_base64",
                                         "executable", "size",    "sha256"};
    struct node path = node_get(node, "path");
    if (!read_object(node, (struct names){fields, LEN(fields) - (is_sealed ? 0 : 2)}, err) ||
        !read_required(&path, err) || !read_text(&path, &file->path, err) ||
        !read_content(node, "content", pool, &file->content, err) ||
        !read_bool(FIELD(node, "executable"), &file->is_executable, err))
        return false;
    if (!workspace_path_clean(pool, &file->path, err))
        return fail_in_node(&path, err);
    if (!file->content.data)
        return fail_at(node, err, REASON_BAD_INPUT, "give content or content_base64");
    return !is_sealed || verify(node, file, err);
}

bool manifest_read(struct pool *pool, const struct node *node, bool is_sealed, struct files *out,
                   struct error *err)
{
    if (!read_array(node, FILES_COUNT_MAX, err))
        return false;
    for (size_t i = 0; i < json_array_size(node->value); i++) {
        struct node item = node_at(node, i);
        struct file file = {0};
        if (!read_file(pool, &item, is_sealed, &file, err))
            return false;
        POOL_PUSH(pool, out, file);
    }
    return true;
}

void manifest_put(json_t *doc, const char *key, const struct files *files)
{
    json_t *array = put_array(doc, key);
    for (size_t i = 0; i < files->count; i++) {
        const struct file *file = &files->items[i];
        json_t *entry = append_object(array);
        put_text(entry, "path", file->path);
        put_integer(entry, "size", (int64_t)file->content.len);
        put_text(entry, "sha256", file->sha256.hex);
        put(entry, "executable", json_boolean(file->is_executable));
        put_content(entry, "content", file->content);
    }
}

/* A copy of both lists in order of path, for the caller to free. */
static struct file *sorted_copy(const struct files *first, const struct files *second)
{
    struct file *all = must_malloc((first->count + second->count) * sizeof *all);
    for (size_t i = 0; i < first->count + second->count; i++)
        all[i] = i < first->count ? first->items[i] : second->items[i - first->count];
    qsort(all, first->count + second->count, sizeof *all, file_compare_paths);
    return all;
}

static bool sorted_has(const struct file sorted[], size_t count, const char *path)
{
    return bsearch(&(struct file){.path = path}, sorted, count, sizeof *sorted, file_compare_paths);
}

bool manifest_check(const struct files *files, const struct files *inputs, size_t other_bytes,
                    struct error *err)
{
    size_t count = files->count + inputs->count;
    if (count > FILES_COUNT_MAX)
        return fail(err, REASON_BAD_INPUT, "%zu files and inputs are past the limit of %d", count,
                    FILES_COUNT_MAX);
    AUTO_FREE struct file *all = sorted_copy(files, inputs);
    size_t bytes = other_bytes;
    size_t folders = 0;
    for (size_t i = 0; i < count; i++) {
        const char *path = all[i].path;
        const char *previous = i > 0 ? all[i - 1].path : "";
        if (strcmp(path, previous) == 0)
            return fail(err, REASON_BAD_INPUT, "%.200s is given twice among the files and inputs",
                        path);
        for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
            size_t len = (size_t)(slash - path);
            if (strncmp(path, previous, len + 1) == 0)
                continue;
            AUTO_POOL struct pool pool = {0};
            const char *folder = pool_strndup(&pool, path, len);
            if (sorted_has(all, count, folder))
                return fail(err, REASON_BAD_INPUT, "%.200s is given as a file and as a folder",
                            folder);
            if (++folders > FILES_COUNT_MAX)
                return fail(err, REASON_BAD_INPUT, "the files lie in more than %d folders",
                            FILES_COUNT_MAX);
        }
        bytes += all[i].content.len;
    }
    return bytes <= FILES_BYTES_MAX ||
           fail(err, REASON_BAD_INPUT, "the files, inputs and stdin hold %s, past the limit of %s",
                size_format_rounded((int64_t)bytes).text,
                quantity_format(FILES_BYTES_MAX, UNIT_BYTES).text);
}

bool manifest_has(const struct files *files, const char *path)
{
    for (size_t i = 0; i < files->count; i++)
        if (strcmp(files->items[i].path, path) == 0)
            return true;
    return false;
}

void manifest_remove(struct pool *pool, struct files *files, const struct files *others)
{
    AUTO_FREE struct file *unwanted = sorted_copy(others, &(struct files){0});
    struct files kept = {0};
    for (size_t i = 0; i < files->count; i++)
        if (!sorted_has(unwanted, others->count, files->items[i].path))
            POOL_PUSH(pool, &kept, files->items[i]);
    *files = kept;
}

void manifest_merge(struct pool *pool, struct files *files, const struct files *more)
{
    manifest_remove(pool, files, more);
    for (size_t i = 0; i < more->count; i++)
        POOL_PUSH(pool, files, more->items[i]);
}

void manifest_hash(struct files *files)
{
    for (size_t i = 0; i < files->count; i++)
        if (!files->items[i].sha256.hex[0])
            files->items[i].sha256 = sha256_of(files->items[i].content);
}

struct sha256 manifest_code_sha256(const struct files *files, const struct strings *command)
{
    AUTO_FREE struct file *sorted = sorted_copy(files, &(struct files){0});
    AUTO_BUF struct buf listing = {0};
    for (size_t i = 0; i < files->count; i++)
        buf_printf(&listing, "%s  %s%c", sorted[i].sha256.hex, sorted[i].path, '\0');
    for (size_t i = 0; i < command->count; i++)
        buf_add(&listing, command->items[i], strlen(command->items[i]) + 1);
    return sha256_of(buf_bytes(&listing));
}
