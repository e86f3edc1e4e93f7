/* An archive, as a pod may send it. */
#include <string.h>

#include "core/base/path.h"
#include "documents.h"
#include "sandbox/workspace/archive.h"

struct seen {
    struct pool *pool;
    struct strings leaves; /* the paths of all but directories */
    struct buf again;
};

static bool begin(void *context, const struct archive_member *entry, struct error *err)
{
    (void)err;
    struct seen *seen = context;
    const char *wrapped = pool_printf(seen->pool, "/%s/", entry->path);
    require(!strstr(wrapped, "//") && !strstr(wrapped, "/../"), "a path stays in its directory");
    for (size_t i = 0; i < seen->leaves.count; i++)
        require(!path_beneath(entry->path, seen->leaves.items[i]), "nothing lies beneath a link");
    if (entry->kind != ENTRY_DIR)
        strings_add(seen->pool, &seen->leaves, pool_strdup(seen->pool, entry->path));
    archive_add_member(&seen->again, entry);
    return true;
}

static bool add(void *context, struct bytes content, struct error *err)
{
    (void)err;
    buf_add(&((struct seen *)context)->again, content.data, content.len);
    return true;
}

static bool read_in_pieces(struct bytes archive, const struct export_request *request, size_t piece)
{
    AUTO_POOL struct pool pool = {0};
    struct seen seen = {&pool};
    struct archive_reader reader = {request, {begin, add, .context = &seen}};
    struct error err;
    bool ok = true;
    for (size_t at = 0; ok && at < archive.len; at += piece)
        ok = archive_reader_feed(
            &reader, (struct bytes){archive.data + at, MIN(piece, archive.len - at)}, &err);
    require(reader.bytes <= request->max_bytes, "content stays within the order");
    require(seen.again.len <= archive.len &&
                !memcmp(buf_text(&seen.again), archive.data, seen.again.len),
            "the sink gets what was sent");
    buf_free(&seen.again);
    return ok && reader.is_done;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    const struct bytes archive = {(const char *)data, len};
    const char *globs[] = {"out/**", "*/?.png"};
    const struct export_request orders[] = {
        {true, .max_bytes = KIB, .max_count = 16},
        {true, .max_bytes = KIB, .max_count = 16, .only_changes = true},
        {false, {globs, LEN(globs)}, {0}, 64, 2},
        {false, {globs, LEN(globs)}, {0}, 64, 2, SELECT_OUTPUTS}};
    for (size_t i = 0; i < LEN(orders); i++)
        require(read_in_pieces(archive, &orders[i], 7) ==
                    read_in_pieces(archive, &orders[i], len + 1),
                "how a pack is cut does not matter");
    return 0;
}
