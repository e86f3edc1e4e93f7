#include "state/audit.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/json/canonical.h"
#include "core/os/fd.h"
#include "state/audit_access.h"

struct audit_link audit_link_zero(void)
{
    struct audit_link link = {0};
    memset(link.hash.hex, '0', SHA256_HEX_LEN);
    return link;
}

bool audit_link_equal(const struct audit_link *one, const struct audit_link *other)
{
    return one->seq == other->seq && strcmp(one->hash.hex, other->hash.hex) == 0;
}

struct audit_link_text audit_link_format(const struct audit_link *link)
{
    struct audit_link_text out;
    (void)snprintf(out.text, sizeof out.text, "%" PRId64 ":%s", link->seq, link->hash.hex);
    return out;
}

bool audit_link_parse(const char *text, struct audit_link *out)
{
    const size_t digits = text ? strspn(text, "0123456789") : 0;
    if (digits == 0 || digits > 16 || text[digits] != ':' || !is_sha256_hex(text + digits + 1))
        return false;
    out->seq = strtoll(text, NULL, 10);
    memcpy(out->hash.hex, text + digits + 1, sizeof out->hash.hex);
    return true;
}

struct audit_file audit_segment(int64_t last_seq)
{
    struct audit_file file;
    (void)snprintf(file.name, sizeof file.name, AUDIT_SEGMENTS "/%016" PRId64 ".jsonl", last_seq);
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
    writer->last = audit_link_zero();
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

bool audit_read_last(int fd, struct audit_link *out)
{
    struct audit_writer file = {.fd = fd};
    const bool ok = read_tail(&file);
    *out = file.last;
    return ok;
}

static bool open_log(const struct state *state, struct audit_writer *out, struct error *err)
{
    const int flags = O_RDWR | O_APPEND;
    *out = (struct audit_writer){state, state_open_file(state, AUDIT_LOCK, flags), -1};
    if (out->lock < 0 || TEMP_FAILURE_RETRY(flock(out->lock, LOCK_EX)) != 0)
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
    *out = audit_link_zero();
    AUTO_FD int lock = state_open_to_read(state, AUDIT_LOCK);
    if (lock >= 0 && TEMP_FAILURE_RETRY(flock(lock, LOCK_SH)) != 0)
        return fail_errno(err, REASON_STATE, "cannot lock the audit log in %s", state->path);
    AUTO_FD int fd = state_open_to_read(state, AUDIT_LOG);
    if (fd < 0 && errno == ENOENT)
        return true;
    const bool is_read = fd >= 0 && audit_read_last(fd, out);
    fd_close(&lock);
    /* A head that is kept elsewhere must not name a record that a power cut could still take. */
    return (is_read && fdatasync(fd) == 0) ||
           fail_errno(err, REASON_STATE, "cannot read %s/" AUDIT_LOG, state->path);
}

/* A rotation that was killed halfway left the log with a segment's name too. It must not grow. */
static bool is_half_rotated(const struct audit_writer *writer)
{
    struct stat info;
    return fstat(writer->fd, &info) == 0 && info.st_nlink > 1 &&
           state_is_file(writer->state, audit_segment(writer->last.seq).name, writer->fd);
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
    if (!open_log(state, out, err))
        return false;
    out->rotates = out->size >= AUDIT_SEGMENT_BYTES || is_half_rotated(out);
    out->offset = out->rotates ? 0 : out->size + out->is_torn;
    struct audit_link head = out->last;
    for (size_t i = 0; i < count; i++)
        if (!chain(records[i], &head, &out->lines, err))
            return false;
    return true;
}

void audit_reserve_space(const struct state *state)
{
    AUTO_FD int fd = state_open_file(state, AUDIT_RESERVE, O_RDWR);
    if (fd >= 0)
        (void)posix_fallocate(fd, 0, 512 * KIB);
}

/* Synced before its successor takes over, or a power cut would leave a gap in the chain. */
static bool keep_as_segment(const struct audit_writer *writer)
{
    const struct state *state = writer->state;
    const struct audit_file segment = audit_segment(writer->last.seq);
    AUTO_FD int segments = state_open_to_read(state, AUDIT_SEGMENTS);
    return segments >= 0 && fdatasync(writer->fd) == 0 &&
           (state_link(state, AUDIT_LOG, segment.name) ||
            (errno == EEXIST && state_is_file(state, segment.name, writer->fd))) &&
           fsync(segments) == 0;
}

/* audit.jsonl always exists and always ends the chain, wherever a crash falls. */
static bool rotate(const struct audit_writer *writer)
{
    static const char next[] = AUDIT_SEGMENTS "/.next";
    const struct state *state = writer->state;
    AUTO_FD int fd = audit_create_file(state, next, writer->fd);
    if (fd < 0 || !fd_write_all(fd, writer->lines.data, writer->lines.len) || fsync(fd) != 0 ||
        !keep_as_segment(writer) || renameat(state->fd, next, state->fd, AUDIT_LOG) != 0)
        return false;
    if (!writer->uses_reserve)
        audit_reserve_space(state);
    return fsync(state->fd) == 0;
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
    return (writer->rotates ? rotate(writer) : append_lines(writer, durability)) ||
           fail_errno(err, REASON_STATE, "cannot write to %s/" AUDIT_LOG, writer->state->path);
}

bool audit_append(const struct state *state, json_t *const records[], size_t count,
                  enum durability durability, struct error *err)
{
    CLEANUP(audit_writer_close) struct audit_writer writer;
    return audit_prepare(state, records, count, &writer, err) &&
           audit_commit(&writer, durability, err);
}
