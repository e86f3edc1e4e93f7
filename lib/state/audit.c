#include "state/audit.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/json/canonical.h"
#include "core/os/fd.h"

static const char log_name[] = "audit.jsonl";

struct head {
    int64_t seq;
    struct sha256 hash;
    off_t size;
    bool is_torn; /* a crash left the last line unfinished */
};

static bool parse_head(struct bytes line, struct head *head)
{
    json_auto_t *record = doc_parse(line, 1, &(struct error){0});
    const char *hash = doc_text(record, "hash");
    json_int_t seq = json_integer_value(json_object_get(record, "seq"));
    if (!hash || !is_sha256_hex(hash) || seq <= 0 || seq >= DOC_INTEGER_MAX)
        return false;
    head->seq = seq;
    memcpy(head->hash.hex, hash, sizeof head->hash.hex);
    return true;
}

static bool find_last_record(struct bytes tail, struct head *head)
{
    for (size_t end = tail.len; end > 0;) {
        const char *newline = memrchr(tail.data, '\n', end - 1);
        size_t start = newline ? (size_t)(newline + 1 - tail.data) : 0;
        if (parse_head((struct bytes){tail.data + start, end - start}, head))
            return true;
        end = start;
    }
    return false;
}

/* Damage is stepped over and left in place: it is evidence too. */
static bool read_head(int fd, struct head *head)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return false;
    *head = (struct head){.size = info.st_size};
    memset(head->hash.hex, '0', SHA256_HEX_LEN);

    for (off_t window = 2048; head->size > 0; window *= 16) {
        size_t len = (size_t)MIN(window, head->size);
        AUTO_FREE char *tail = must_malloc(len);
        errno = EIO;
        if (pread(fd, tail, len, head->size - (off_t)len) != (ssize_t)len)
            return false;
        head->is_torn = tail[len - 1] != '\n';
        if (find_last_record((struct bytes){tail, len}, head) || window >= head->size)
            break;
        if (window >= AUDIT_SEGMENT_BYTES) {
            errno = EBADMSG;
            return false;
        }
    }
    return true;
}

bool audit_read_head(const struct state *state, struct audit_link *out, struct error *err)
{
    struct head head;
    AUTO_FD int lock = state_open_file(state, "audit.lock", O_RDONLY);
    const bool is_locked = lock >= 0 && TEMP_FAILURE_RETRY(flock(lock, LOCK_SH)) == 0;
    AUTO_FD int fd = is_locked ? state_open_file(state, log_name, O_RDONLY) : -1;
    const bool ok = fd >= 0 && read_head(fd, &head);
    if (ok)
        (void)flock(lock, LOCK_UN);
    /* A head that is kept elsewhere must not name a record that a power cut could still take. */
    if (!ok || fdatasync(fd) != 0)
        return fail_errno(err, REASON_STATE, "cannot read %s/%s", state->path, log_name);
    *out = (struct audit_link){head.seq, head.hash};
    return true;
}

static bool chain(json_t *record, struct head *head, struct buf *lines, struct error *err)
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

/* audit.jsonl always exists and always ends the chain, wherever a crash falls. */
static bool start_segment(const struct state *state, int64_t last_seq, const struct buf *lines)
{
    static const char draft[] = ".audit.next";
    char segment[48];
    (void)snprintf(segment, sizeof segment, "audit/%016" PRId64 ".jsonl", last_seq);
    AUTO_FD int fd = state_open_file(state, draft, O_WRONLY | O_TRUNC);
    if (fd < 0 || !fd_write_all(fd, lines->data, lines->len) || fsync(fd) != 0)
        return false;

    struct stat current;
    struct stat kept;
    bool is_kept = state_link(state, log_name, segment) ||
                   (errno == EEXIST && fstatat(state->fd, log_name, &current, 0) == 0 &&
                    fstatat(state->fd, segment, &kept, 0) == 0 && current.st_ino == kept.st_ino);
    return is_kept && renameat(state->fd, draft, state->fd, log_name) == 0 && fsync(state->fd) == 0;
}

static bool append_lines(int fd, const struct head *head, const struct buf *lines,
                         enum durability durability)
{
    if ((!head->is_torn || fd_write_all(fd, "\n", 1)) &&
        fd_write_all(fd, lines->data, lines->len) &&
        (durability == AUDIT_BUFFERED || fdatasync(fd) == 0))
        return true;
    int cause = errno;
    (void)!ftruncate(fd, head->size);
    errno = cause;
    return false;
}

static bool append_locked(const struct state *state, json_t *const records[], size_t count,
                          enum durability durability, const struct audit_notifier *notifier,
                          struct error *err)
{
    struct head head;
    AUTO_FD int fd = state_open_file(state, log_name, O_RDWR | O_APPEND);
    if (fd < 0 || !read_head(fd, &head))
        return fail_errno(err, REASON_STATE, "cannot read %s/%s", state->path, log_name);

    const int64_t last_seq = head.seq;
    AUTO_BUF struct buf lines = {0};
    for (size_t i = 0; i < count; i++)
        if (!chain(records[i], &head, &lines, err))
            return false;
    const bool is_full = head.size >= AUDIT_SEGMENT_BYTES;
    bool ok =
        (!notifier || notifier->tell(notifier->context, is_full ? 0 : head.size + head.is_torn)) &&
        (is_full ? start_segment(state, last_seq, &lines)
                 : append_lines(fd, &head, &lines, durability));
    return ok || fail_errno(err, REASON_STATE, "cannot write to %s/%s", state->path, log_name);
}

bool audit_append(const struct state *state, json_t *const records[], size_t count,
                  enum durability durability, struct error *err)
{
    return audit_append_notifying(state, records, count, durability, NULL, err);
}

bool audit_append_notifying(const struct state *state, json_t *const records[], size_t count,
                            enum durability durability, const struct audit_notifier *notifier,
                            struct error *err)
{
    AUTO_FD int lock = state_open_file(state, "audit.lock", O_RDWR);
    if (lock < 0 || TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) != 0)
        return fail_errno(err, REASON_STATE, "cannot lock the audit log in %s", state->path);
    bool ok = append_locked(state, records, count, durability, notifier, err);
    /* Closing is not enough while another thread's new sandbox holds a copy of the descriptor. */
    (void)flock(lock, LOCK_UN);
    return ok;
}
