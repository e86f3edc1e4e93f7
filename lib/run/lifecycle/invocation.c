#include "run/lifecycle/invocation.h"

#include <string.h>

#include "core/base/text.h"
#include "run/job/arguments.h"

/* Of each list. sbx-audit(1) states them. */
enum { ITEMS_MAX = 64, TEXT_MAX = 1024, LIST_BYTES_MAX = 4096 };

/* The first texts, masked before they are cut, so that no secret loses the shape that gives it
 * away. One that is cut ends in an ellipsis. */
static struct strings masked(struct pool *pool, const struct policy *policy,
                             const struct strings *texts)
{
    const struct strings first = {texts->items, MIN(texts->count, ITEMS_MAX)};
    const struct strings whole = arguments_masked(pool, policy, &(struct strings){0}, &first);
    struct strings out = {0};
    for (size_t i = 0, used = 0; i < whole.count && used < LIST_BYTES_MAX; i++) {
        const char *text = whole.items[i];
        const size_t len = strlen(text);
        const size_t kept =
            len <= TEXT_MAX ? len : utf8_valid_prefix((struct bytes){text, TEXT_MAX});
        strings_add(pool, &out,
                    pool_printf(pool, "%.*s%s", (int)kept, text, kept < len ? "…" : ""));
        used += kept;
    }
    return out;
}

static void put_omitted(json_t *record, const char *key, size_t count)
{
    if (count > 0)
        put_integer(json_object_get(record, "omitted") ?: put_object(record, "omitted"), key,
                    (int64_t)count);
}

static void put_words(struct pool *pool, json_t *record, const char *key,
                      const struct policy *policy, const struct strings *words)
{
    const struct strings shown = masked(pool, policy, words);
    put_strings(record, key, &shown);
    put_omitted(record, key, words->count - shown.count);
}

static void put_labels(struct pool *pool, json_t *record, const struct policy *policy,
                       const struct pairs *labels)
{
    const struct strings whole = pairs_as_variables(pool, labels);
    const struct strings shown = masked(pool, policy, &whole);
    json_t *object = put_object(record, "labels");
    for (size_t i = 0; i < shown.count; i++) {
        const size_t name_len = strlen(labels->items[i].name);
        if (name_len < MIN(strlen(shown.items[i]), TEXT_MAX / 2))
            put_text(object, labels->items[i].name, shown.items[i] + name_len + 1);
    }
    put_omitted(record, "labels", labels->count - json_object_size(object));
}

static void put_inputs(struct pool *pool, json_t *record, const struct policy *policy,
                       const struct files *inputs)
{
    struct strings paths = {0};
    for (size_t i = 0; i < MIN(inputs->count, ITEMS_MAX); i++)
        strings_add(pool, &paths, inputs->items[i].path);
    const struct strings shown = masked(pool, policy, &paths);
    json_t *list = put_array(record, "inputs");
    for (size_t i = 0; i < shown.count; i++) {
        const struct file *file = &inputs->items[i];
        json_t *entry = append_object(list);
        put_text(entry, "path", shown.items[i]);
        put_integer(entry, "size", (int64_t)file->content.len);
        put_text(entry, "sha256", file->kind == FILE_DIR ? NULL : file->sha256.hex);
    }
    put_omitted(record, "inputs", inputs->count - shown.count);
    if (inputs->count > 0)
        put_text(record, "inputs_sha256", manifest_code_sha256(inputs, &(struct strings){0}).hex);
}

void invocation_put(json_t *record, const struct policy *policy, const struct request *request)
{
    AUTO_POOL struct pool pool = {0};
    struct strings command = {0};
    put_text(record, "entrypoint", request->entrypoint);
    if (request->command.count > 0) {
        /* As one list, since an option in one may have its value in the other. */
        strings_add_all(&pool, &command, &request->command);
        strings_add_all(&pool, &command, &request->args);
        put_words(&pool, record, "command", policy, &command);
    } else {
        put_words(&pool, record, "args", policy, &request->args);
    }
    put_labels(&pool, record, policy, &request->identity.labels);
    put_inputs(&pool, record, policy, &request->inputs);
    if (request->standard_input.len > 0)
        put_text(record, "stdin_sha256", sha256_of(request->standard_input).hex);
}
