#include "ops/audit/cursor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "core/base/path.h"
#include "core/os/fd.h"
#include "state/audit.h"

static bool save(const struct cursor *cursor, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    AUTO_BUF struct buf text = {0};
    doc_add_line(&text, cursor->doc);
    const char *next = pool_printf(&pool, "%s.sbx-next", cursor->path);
    (void)unlink(next);
    AUTO_FD int fd = open(next, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return (fd >= 0 && fd_write_all(fd, text.data, text.len) && fsync(fd) == 0 &&
            rename(next, cursor->path) == 0) ||
           fail_errno(err, REASON_STATE, "--cursor: cannot write %s", cursor->path);
}

static bool is_cursor(const json_t *doc)
{
    json_t *logs = json_object_get(doc, "logs");
    const char *id;
    const json_t *position;
    json_object_foreach (logs, id, position)
        if (!audit_link_parse(doc_text(position, "after"), &(struct audit_link){0}))
            return false;
    return doc_is(doc, "cursor") && json_is_object(logs);
}

bool cursor_output_is_mid_line(const struct cursor *cursor)
{
    AUTO_POOL struct pool pool = {0};
    struct stat info;
    char last;
    if (fstat(cursor->output, &info) != 0 || !S_ISREG(info.st_mode) || info.st_size == 0)
        return false;
    AUTO_FD int fd =
        open(pool_printf(&pool, "/proc/self/fd/%d", cursor->output), O_RDONLY | O_CLOEXEC);
    return fd >= 0 && pread(fd, &last, 1, info.st_size - 1) == 1 && last != '\n';
}

bool cursor_open(struct pool *pool, const char *path, int output, struct cursor *out,
                 struct error *err)
{
    AUTO_BUF struct buf text = {0};
    struct stat info;
    out->output = output;
    out->path = path_resolve(pool, path) ?: path;
    if (!*path || (stat(path, &info) == 0 && !S_ISREG(info.st_mode)))
        return fail(err, REASON_BAD_INPUT, "--cursor: \"%s\" is not a regular file", path);
    if (!file_read(AT_FDCWD, path, DOC_BYTES_MAX, &text) && errno != ENOENT)
        return fail_errno(err, REASON_STATE, "--cursor: cannot read %s", path);
    out->doc = doc_keep(pool, text.len ? doc_parse(buf_bytes(&text), 1, err) : doc_new("cursor"));
    if (text.len == 0)
        put_object(out->doc, "logs");
    if (!is_cursor(out->doc))
        return fail(err, REASON_BAD_INPUT,
                    "--cursor: %s is not a cursor that sbx-audit wrote; name a new file", path);
    return save(out, err);
}

json_t *cursor_position(const struct cursor *cursor, const char *state_id)
{
    return json_object_get(json_object_get(cursor->doc, "logs"), state_id);
}

bool cursor_advance(struct cursor *cursor, const char *state_id, struct bytes position,
                    struct error *err)
{
    if (fdatasync(cursor->output) != 0 && errno != EINVAL && errno != EROFS)
        return fail_errno(err, REASON_STATE, "--cursor: cannot sync the output");
    json_t *doc = doc_parse(position, 1, err);
    if (doc)
        put(json_object_get(cursor->doc, "logs"), state_id, doc);
    return doc && save(cursor, err);
}
