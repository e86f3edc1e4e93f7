#include "run/session/merge_base.h"

#include <string.h>

#include "contract/request/manifest.h"

void merge_base_add(struct buf *out, const struct merge_base *merge_base)
{
    json_auto_t *head = json_object();
    put_time(head, "sealed_at", merge_base->sealed_at_ms);
    doc_add_line(out, head);
    for (size_t i = 0; i < merge_base->files.count; i++) {
        json_auto_t *entry = json_object();
        manifest_put_attributes(entry, &merge_base->files.items[i]);
        put_text(entry, "sha256", merge_base->files.items[i].sha256.hex);
        doc_add_line(out, entry);
    }
}

static bool read_entry(struct pool *pool, const struct node *entry, struct files *out,
                       struct error *err)
{
    struct file file = {0};
    const char *hash = "";
    if (!manifest_read_attributes(entry, &file, err) ||
        !read_text(FIELD(entry, "sha256"), &hash, err))
        return false;
    if (strlen(hash) != sizeof file.sha256.hex - 1 ||
        (out->count > 0 && strcmp(out->items[out->count - 1].path, file.path) >= 0))
        return fail(err, REASON_SESSION, "an entry has no hash, or is out of order");
    memcpy(file.sha256.hex, hash, sizeof file.sha256.hex);
    file.path = pool_strdup(pool, file.path);
    file.source = pool_strdup(pool, file.source);
    POOL_PUSH(pool, out, file);
    return true;
}

bool merge_base_read(struct pool *pool, struct bytes text, struct merge_base *out,
                     struct error *err)
{
    *out = (struct merge_base){0};
    for (size_t at = 0, len; at < text.len; at += len + 1) {
        const char *end = memchr(text.data + at, '\n', text.len - at);
        len = end ? (size_t)(end - text.data) - at : text.len - at;
        json_auto_t *doc = doc_parse((struct bytes){text.data + at, len}, 1, err);
        const struct node line = {.value = doc};
        if (!doc || !(at == 0 ? read_time(FIELD(&line, "sealed_at"), &out->sealed_at_ms, err)
                              : read_entry(pool, &line, &out->files, err)))
            return false;
    }
    return true;
}
