#include "contract/request/manifest.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "contract/source/symlinks.h"
#include "core/base/clock.h"
#include "core/base/text.h"

enum { SOURCE_MAX = 64, SECONDS_TEXT_LEN = sizeof "2026-01-31T12:00:00" - 1, FRACTION_DIGITS = 9 };

static const char *const type_names[] = {
    [FILE_PLAIN] = "file", [FILE_DIR] = "directory", [FILE_LINK] = "symlink"};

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
                    "\"%.60s...\" is past the limit of %d bytes or %d directories deep", given,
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

/* As a string, since nanoseconds do not fit a number of JSON. */
static bool read_mtime(const struct node *node, struct file_stamp *out, struct error *err)
{
    const char *text = NULL;
    if (!read_text(node, &text, err))
        return false;
    if (!text)
        return true;
    const char *rest = text + strnlen(text, SECONDS_TEXT_LEN);
    const size_t digits = *rest == '.' ? strspn(rest + 1, "0123456789") : 0;
    struct timestamp seconds;
    (void)snprintf(seconds.text, sizeof seconds.text, "%.*sZ", SECONDS_TEXT_LEN, text);
    int64_t ms;
    if (digits > FRACTION_DIGITS || strcmp(rest + (digits ? digits + 1 : 0), "Z") != 0 ||
        !timestamp_parse(seconds.text, &ms))
        return fail_at(node, err, REASON_BAD_INPUT,
                       "expected a time such as 2026-01-31T12:00:00.5Z, with up to %d decimals",
                       FRACTION_DIGITS);
    struct timespec time = {ms / 1000};
    for (size_t i = 1; i <= FRACTION_DIGITS; i++)
        time.tv_nsec = time.tv_nsec * 10 + (i <= digits ? rest[i] - '0' : 0);
    *out = file_stamp_at(time);
    return true;
}

static void put_mtime(json_t *entry, const struct file_stamp *stamp)
{
    const struct timespec time = file_stamp_time(stamp);
    char text[48];
    (void)snprintf(text, sizeof text, "%.*s.%09ldZ", SECONDS_TEXT_LEN,
                   timestamp_format(time.tv_sec * 1000).text, time.tv_nsec);
    put_text(entry, "mtime", text);
}

bool manifest_read_attributes(const struct node *node, struct file *file, struct error *err)
{
    return read_required(FIELD(node, "path"), err) &&
           read_text(FIELD(node, "path"), &file->path, err) &&
           read_choice(FIELD(node, "type"), NAMES(type_names), &file->kind, err) &&
           read_bool(FIELD(node, "executable"), &file->is_executable, err) &&
           read_mtime(FIELD(node, "mtime"), &file->stamp, err) &&
           read_text(FIELD(node, "source"), &file->source, err) &&
           (!file->source || strlen(file->source) <= SOURCE_MAX ||
            fail_at(FIELD(node, "source"), err, REASON_BAD_INPUT, "longer than %d bytes",
                    SOURCE_MAX));
}

void manifest_put_attributes(json_t *entry, const struct file *file)
{
    put_text(entry, "path", file->path);
    if (file->kind != FILE_PLAIN)
        put_text(entry, "type", type_names[file->kind]);
    put(entry, "executable", json_boolean(file->is_executable));
    if (file->stamp.is_set)
        put_mtime(entry, &file->stamp);
    if (file->source)
        put_text(entry, "source", file->source);
}

static bool settle_content(struct pool *pool, const struct node *node, struct file *file,
                           struct error *err)
{
    const struct bytes content = file->content;
    if (file->kind == FILE_DIR) {
        file->content = bytes_of("");
        return content.len == 0 ||
               fail_at(node, err, REASON_BAD_INPUT, "a directory has no content");
    }
    if (!content.data)
        return fail_at(node, err, REASON_BAD_INPUT, "give content or content_base64");
    if (file->kind == FILE_PLAIN)
        return true;
    if (content.len == 0 || content.len >= PATH_MAX || memchr(content.data, '\0', content.len))
        return fail_at(node, err, REASON_BAD_INPUT,
                       "a symlink's content is its target: 1 to %d bytes, without NUL",
                       PATH_MAX - 1);
    file->content.data = pool_strndup(pool, content.data, content.len);
    return true;
}

static bool read_file(struct pool *pool, const struct node *node, enum request_form form,
                      struct file *file, struct error *err)
{
    static const char *const fields[] = {"path",  "content", "content_base64", "executable", "type",
                                         "mtime", "source",  "size",           "sha256"};
    if (!read_object(node, (struct names){fields, LEN(fields) - (form == FORM_CONTRACT ? 0 : 2)},
                     err) ||
        !manifest_read_attributes(node, file, err) ||
        !read_content(node, "content", pool, &file->content, err))
        return false;
    if (!workspace_path_clean(pool, &file->path, err))
        return fail_in_node(FIELD(node, "path"), err);
    return settle_content(pool, node, file, err) &&
           (form != FORM_CONTRACT || verify(node, file, err));
}

bool manifest_read(struct pool *pool, const struct node *node, enum request_form form,
                   struct files *out, struct error *err)
{
    if (!read_array(node, 2 * (size_t)FILES_COUNT_MAX, err))
        return false;
    for (size_t i = 0; i < json_array_size(node->value); i++) {
        struct node item = node_at(node, i);
        struct file file = {0};
        if (!read_file(pool, &item, form, &file, err))
            return false;
        POOL_PUSH(pool, out, file);
    }
    return true;
}

void manifest_put(json_t *doc, const char *key, const struct files *files, enum request_form form)
{
    json_t *array = put_array(doc, key);
    for (size_t i = 0; i < files->count; i++) {
        const struct file *file = &files->items[i];
        json_t *entry = append_object(array);
        manifest_put_attributes(entry, file);
        if (form == FORM_CONTRACT) {
            put_integer(entry, "size", (int64_t)file->content.len);
            put_text(entry, "sha256", file->sha256.hex);
        }
        put_content(entry, "content", file->content);
    }
}

/* Counts the directories that lead to all[at] and that no entry before it has. Nothing may lie
 * beneath a symlink, since it would be written through it. */
static bool check_parents(struct file all[], size_t at, size_t *dirs, struct error *err)
{
    const char *path = all[at].path;
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        const size_t len = (size_t)(slash - path);
        if (at > 0 && strncmp(path, all[at - 1].path, len + 1) == 0)
            continue;
        AUTO_POOL struct pool pool = {0};
        const struct file *parent =
            sorted_files_find(&(struct files){all, at}, pool_strndup(&pool, path, len));
        if (parent && parent->kind != FILE_DIR)
            return fail(err, REASON_BAD_INPUT, "%.200s is given as a %s and as a directory",
                        parent->path, type_names[parent->kind]);
        *dirs += !parent;
    }
    return true;
}

bool manifest_check(const struct files *files, const struct files *inputs, size_t other_bytes,
                    struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    struct file *all = files_sorted(&pool, files, inputs).items;
    size_t count = 0;
    for (size_t i = 0; i < files->count + inputs->count; i++)
        count += all[i].kind != FILE_DIR;
    if (count > FILES_COUNT_MAX)
        return fail(err, REASON_BAD_INPUT, "%zu files and inputs are past the limit of %d", count,
                    FILES_COUNT_MAX);
    size_t bytes = other_bytes;
    size_t dirs = 0;
    for (size_t i = 0; i < files->count + inputs->count; i++) {
        if (i > 0 && strcmp(all[i].path, all[i - 1].path) == 0 &&
            (all[i].kind != FILE_DIR || all[i - 1].kind != FILE_DIR))
            return fail(err, REASON_BAD_INPUT, "%.200s is given twice among the files and inputs",
                        all[i].path);
        dirs += all[i].kind == FILE_DIR;
        if (!check_parents(all, i, &dirs, err))
            return false;
        if (dirs > FILES_COUNT_MAX)
            return fail(err, REASON_BAD_INPUT, "the files lie in more than %d directories",
                        FILES_COUNT_MAX);
        bytes += all[i].content.len;
    }
    return bytes <= FILES_BYTES_MAX ||
           fail(err, REASON_BAD_INPUT, "the files, inputs and stdin hold %s, past the limit of %s",
                size_format_rounded((int64_t)bytes).text,
                quantity_format(FILES_BYTES_MAX, UNIT_BYTES).text);
}

const struct file *manifest_find(const struct files *files, const char *path)
{
    AUTO_POOL struct pool pool = {0};
    struct symlinks links = symlinks_of(&pool, files);
    const char *real = path ? symlinks_resolve(&pool, &links, path) : NULL;
    for (size_t i = 0; real && i < files->count; i++)
        if (files->items[i].kind == FILE_PLAIN && strcmp(files->items[i].path, real) == 0)
            return &files->items[i];
    return NULL;
}

void manifest_remove(struct pool *pool, struct files *files, const struct files *others)
{
    AUTO_POOL struct pool scratch = {0};
    const struct files unwanted = files_sorted(&scratch, others, &(struct files){0});
    struct files kept = {0};
    for (size_t i = 0; i < files->count; i++)
        if (!sorted_files_find(&unwanted, files->items[i].path))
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
    AUTO_POOL struct pool pool = {0};
    const struct file *sorted = files_sorted(&pool, files, &(struct files){0}).items;
    AUTO_BUF struct buf listing = {0};
    for (size_t i = 0; i < files->count; i++)
        if (sorted[i].kind != FILE_DIR)
            buf_printf(&listing, "%s %c%s%c", sorted[i].sha256.hex,
                       sorted[i].kind == FILE_LINK ? '@' : ' ', sorted[i].path, '\0');
    for (size_t i = 0; i < command->count; i++)
        buf_add(&listing, command->items[i], strlen(command->items[i]) + 1);
    return sha256_of(buf_bytes(&listing));
}
