/* From an export into staged files, a piece at a time. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "core/base/text.h"
#include "core/os/fd.h"
#include "run/artifact/batch.h"

const char *batch_masked(const struct batch *batch, const char *text)
{
    AUTO_BUF struct buf masked = {0};
    (void)redact(&batch->credentials, bytes_of(text), &masked);
    (void)secret_mask_all(&batch->policy->data_loss.table, bytes_of(text), masked.data);
    return pool_strdup(batch->pool, buf_text(&masked));
}

enum fate fate_of_withheld(enum withheld withheld, enum entry_kind kind)
{
    static const enum fate fates[WITHHELD_END] = {
        [WITHHELD_KIND] = FATE_SPECIAL,       [WITHHELD_BYTES] = FATE_MAX_BYTES,
        [WITHHELD_COUNT] = FATE_MAX_COUNT,    [WITHHELD_DEPTH] = FATE_DEPTH,
        [WITHHELD_CROWDED] = FATE_UNREADABLE, [WITHHELD_UNREADABLE] = FATE_UNREADABLE,
    };
    const bool is_link = kind == ENTRY_LINK || kind == ENTRY_HARD_LINK;
    return withheld == WITHHELD_KIND && is_link ? FATE_LINK : fates[withheld];
}

static const char *describe_withheld(const struct archive_member *entry)
{
    static const char *const kinds[ENTRY_KIND_END] = {
        [ENTRY_LINK] = "it is a symbolic link; write a copy",
        [ENTRY_HARD_LINK] = "it is a hard link; write a copy",
        [ENTRY_FIFO] = "it is a FIFO",
        [ENTRY_SOCKET] = "it is a socket",
        [ENTRY_DEVICE] = "it is a device",
    };
    static const char *const causes[WITHHELD_END] = {
        [WITHHELD_BYTES] =
            "it does not fit in what is left of max_bytes; raise that with --artifact-bytes",
        [WITHHELD_COUNT] =
            "it is too far past max_count to be kept; raise that with --artifact-count",
        [WITHHELD_DEPTH] = "its path is too long or too deep",
        [WITHHELD_CROWDED] = "it is a directory with too many names",
        [WITHHELD_UNREADABLE] = "it cannot be opened",
    };
    return entry->withheld == WITHHELD_KIND ? kinds[entry->kind] : causes[entry->withheld];
}

/* What could mislead a person or a tool that meets this name, or NULL. */
static const char *fault_of_name(const char *path)
{
    AUTO_BUF struct buf shown = {0};
    buf_add_char(&shown, '/');
    text_add_escaped(&shown, bytes_of(path), ESCAPE_LINE_BREAKS);
    buf_add_char(&shown, '/');
    if (strchr(shown.data, '\\'))
        return "its name is not UTF-8, or has a backslash or a character that steers a display";
    if (strstr(shown.data, "/-"))
        return "a part of its name starts with a dash, as an option does";
    if (strcasestr(shown.data, "/.git/"))
        return "git would take it for a part of a repository, and run what it says";
    return NULL;
}

static struct artifact *latest(const struct batch *batch)
{
    return &batch->result->artifacts.items[batch->result->artifacts.count - 1];
}

/* The export goes on, since a smaller file may yet fit, and each must be listed. */
static void lose(struct batch *batch)
{
    struct artifact_list *list = &batch->result->artifacts;
    list->trouble = latest(batch)->detail =
        pool_printf(batch->pool, "cannot write to the state directory %s: %s",
                    batch->staging.state->path, strerror(errno));
    latest(batch)->fate = FATE_STORE;
    fd_close(&batch->arriving.fd);
    (void)unlinkat(batch->staging.fd, staged_file_name(list->count - 1).text, 0);
}

/* The fate of a file that is staged, as far as its name and place settle that. */
static enum fate admit(struct batch *batch, const struct archive_member *entry,
                       struct artifact *artifact)
{
    const char *fault = strcmp(artifact->path, entry->path) == 0 ? fault_of_name(entry->path)
                                                                 : "its name holds a secret";
    if (fault) {
        artifact->detail = pool_printf(batch->pool, "%s; to export it, choose another", fault);
        return FATE_NAME;
    }
    if (++batch->arriving.count <= batch->max_count)
        return FATE_UNINSPECTED;
    artifact->detail = pool_printf(batch->pool,
                                   "it is past max_count of %" PRId64
                                   "; to export it, raise that with --artifact-count",
                                   batch->max_count);
    return FATE_OVERFLOW;
}

static bool begin(void *context, const struct archive_member *entry, struct error *err)
{
    (void)err;
    struct batch *batch = context;
    struct artifact_list *list = &batch->result->artifacts;
    struct artifact artifact = {batch_masked(batch, entry->path), entry->size};
    if (entry->withheld == WITHHELD_UNSELECTED) {
        strings_add(batch->pool, &list->left_behind.paths, artifact.path);
        list->left_behind.count++;
        return true;
    }
    if (entry->withheld) {
        artifact.fate = fate_of_withheld(entry->withheld, entry->kind);
        artifact.detail = describe_withheld(entry);
        POOL_PUSH(batch->pool, list, artifact);
        return true;
    }
    batch->arriving.fate = admit(batch, entry, &artifact);
    POOL_PUSH(batch->pool, list, artifact);
    redactor_free(&batch->arriving.redactor);
    batch->arriving.redactor = (struct redactor){&batch->credentials};
    sha256_begin(&batch->arriving.hash);
    batch->arriving.fd = staged_file_create(&batch->staging, list->count - 1);
    if (batch->arriving.fd < 0)
        lose(batch);
    return true;
}

static void keep(struct batch *batch, const struct buf *masked)
{
    sha256_add(&batch->arriving.hash, buf_bytes(masked));
    if (!fd_write_all(batch->arriving.fd, masked->data, masked->len))
        lose(batch);
}

static bool add(void *context, struct bytes content, struct error *err)
{
    (void)err;
    struct batch *batch = context;
    if (batch->arriving.fd < 0)
        return true;
    AUTO_BUF struct buf masked = {0};
    redactor_feed(&batch->arriving.redactor, content, &masked);
    keep(batch, &masked);
    return true;
}

static bool finish(void *context, const struct archive_member *entry, struct error *err)
{
    (void)entry, (void)err;
    struct batch *batch = context;
    if (batch->arriving.fd < 0)
        return true;
    AUTO_BUF struct buf masked = {0};
    redactor_end(&batch->arriving.redactor, &masked);
    keep(batch, &masked);
    if (batch->arriving.fd < 0)
        return true;
    fd_close(&batch->arriving.fd);
    struct artifact *artifact = latest(batch);
    artifact->fate = batch->arriving.fate;
    artifact->sha256 = pool_strdup(batch->pool, sha256_end(&batch->arriving.hash).hex);
    artifact->had_credential = batch->arriving.redactor.has_masked;
    return true;
}

struct archive_sink intake_begin(struct batch *batch)
{
    batch->arriving.fd = -1;
    return (struct archive_sink){begin, add, finish, batch};
}

void intake_end(struct batch *batch)
{
    if (batch->arriving.fd >= 0)
        latest(batch)->detail = "only a part of it arrived";
    fd_close(&batch->arriving.fd);
    redactor_free(&batch->arriving.redactor);
}
