#include "state/audit.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/json/canonical.h"
#include "core/os/fd.h"

struct audit_file audit_segment(int64_t last_seq)
{
    struct audit_file file;
    (void)snprintf(file.name, sizeof file.name, "audit/%016" PRId64 ".jsonl", last_seq);
    return file;
}

static bool parse_link(struct bytes line, struct audit_link *out)
{
    json_auto_t *record = doc_parse(line, 1, &(struct error){0});
    const char *hash = doc_text(record, "hash");
    json_int_t seq = json_integer_value(json_object_get(record, "seq"));
    if (!hash || !is_sha256_hex(hash) || seq <= 0 || seq >= DOC_INTEGER_MAX)
        return false;
    out->seq = seq;
    memcpy(out->hash.hex, hash, sizeof out->hash.hex);
    return true;
}

static bool find_last_record(struct bytes tail, struct audit_link *out)
{
    for (size_t end = tail.len; end > 0;) {
        const char *newline = memrchr(tail.data, '\n', end - 1);
        size_t start = newline ? (size_t)(newline + 1 - tail.data) : 0;
        if (parse_link((struct bytes){tail.data + start, end - start}, out))
            return true;
        end = start;
    }
    return false;
}

/* Damage is stepped over, and left in place for sbx-audit --verify to find. */
static bool read_tail(struct audit_writer *writer)
{
    memset(writer->last.hash.hex, '0', SHA256_HEX_LEN);
    writer->size = lseek(writer->fd, 0, SEEK_END);
    for (off_t window = 2048; writer->size > 0; window *= 16) {
        size_t len = (size_t)MIN(window, writer->size);
        AUTO_FREE char *tail = must_malloc(len);
        errno = EIO;
        if (pread(writer->fd, tail, len, writer->size - (off_t)len) != (ssize_t)len)
            return false;
        writer->is_torn = tail[len - 1] != '\n';
        if (find_last_record((struct bytes){tail, len}, &writer->last) || window >= writer->size)
            return true;
        errno = EBADMSG;
        if (window >= AUDIT_SEGMENT_BYTES)
            return false;
    }
    return writer->size == 0;
}

static bool open_log(const struct state *state, int flags, int lock_mode, struct audit_writer *out,
                     struct error *err)
{
    *out = (struct audit_writer){state, state_open_file(state, AUDIT_LOCK, flags), -1};
    if (out->lock < 0 || TEMP_FAILURE_RETRY(flock(out->lock, lock_mode)) != 0)
        return fail_errno(err, REASON_STATE, "cannot lock the audit log in %s", state->path);
    out->fd = state_open_file(state, AUDIT_LOG, flags);
    return (out->fd >= 0 && read_tail(out)) ||
           fail_errno(err, REASON_STATE, "cannot read %s/" AUDIT_LOG, state->path);
}

void audit_writer_close(struct audit_writer *writer)
{
    /* Closing is not enough while another thread's new sandbox holds a copy of the descriptor. */
    (void)flock(writer->lock, LOCK_UN);
    fd_close(&writer->lock);
    fd_close(&writer->fd);
    buf_free(&writer->lines);
}

bool audit_read_head(const struct state *state, struct audit_link *out, struct error *err)
{
    CLEANUP(audit_writer_close) struct audit_writer log;
    if (!open_log(state, O_RDONLY, LOCK_SH, &log, err))
        return false;
    (void)flock(log.lock, LOCK_UN);
    *out = log.last;
    /* A head that is kept elsewhere must not name a record that a power cut could still take. */
    return fdatasync(log.fd) == 0 ||
           fail_errno(err, REASON_STATE, "cannot read %s/" AUDIT_LOG, state->path);
}

static bool chain(json_t *record, struct audit_link *head, struct buf *lines, struct error *err)
{
    put_time(record, "time", unix_ms());
    put_integer(record, "seq", ++head->seq);
    put_text(record, "prev", head->hash.hex);
    if (!canonical_sha256(record, &head->hash, err))
        return false;
    put_text(record, "hash", head->hash.hex);
    const size_t start = lines->len;
    doc_add_line(lines, record);
    return lines->len - start <= AUDIT_RECORD_MAX ||
           fail(err, REASON_STATE, "an audit record cannot be larger than 1Mi");
}

bool audit_prepare(const struct state *state, json_t *const records[], size_t count,
                   struct audit_writer *out, struct error *err)
{
    if (!open_log(state, O_RDWR | O_APPEND, LOCK_EX, out, err))
        return false;
    out->offset = out->size >= AUDIT_SEGMENT_BYTES ? 0 : out->size + out->is_torn;
    struct audit_link head = out->last;
    for (size_t i = 0; i < count; i++)
        if (!chain(records[i], &head, &out->lines, err))
            return false;
    return true;
}

/* audit.jsonl always exists and always ends the chain, wherever a crash falls. */
static bool rotate(const struct audit_writer *writer)
{
    static const char next[] = ".audit.next";
    const struct state *state = writer->state;
    const struct audit_file segment = audit_segment(writer->last.seq);
    AUTO_FD int fd = state_open_file(state, next, O_WRONLY | O_TRUNC);
    if (fd < 0 || !fd_write_all(fd, writer->lines.data, writer->lines.len) || fsync(fd) != 0)
        return false;
    const bool is_kept = state_link(state, AUDIT_LOG, segment.name) ||
                         (errno == EEXIST && state_is_file(state, segment.name, writer->fd));
    return is_kept && renameat(state->fd, next, state->fd, AUDIT_LOG) == 0 && fsync(state->fd) == 0;
}

static bool append_lines(const struct audit_writer *writer, enum durability durability)
{
    if ((!writer->is_torn || fd_write_all(writer->fd, "\n", 1)) &&
        fd_write_all(writer->fd, writer->lines.data, writer->lines.len) &&
        (durability == AUDIT_BUFFERED || fdatasync(writer->fd) == 0))
        return true;
    int cause = errno;
    (void)!ftruncate(writer->fd, writer->size);
    errno = cause;
    return false;
}

bool audit_commit(const struct audit_writer *writer, enum durability durability, struct error *err)
{
    const bool is_full = writer->size >= AUDIT_SEGMENT_BYTES;
    return (is_full ? rotate(writer) : append_lines(writer, durability)) ||
           fail_errno(err, REASON_STATE, "cannot write to %s/" AUDIT_LOG, writer->state->path);
}

bool audit_append(const struct state *state, json_t *const records[], size_t count,
                  enum durability durability, struct error *err)
{
    CLEANUP(audit_writer_close) struct audit_writer writer;
    return audit_prepare(state, records, count, &writer, err) &&
           audit_commit(&writer, durability, err);
}
