#include "state/audit_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/json/canonical.h"
#include "core/os/fd.h"
#include "state/audit_origin.h"

enum { CHUNK = 64 * KIB, SEGMENT_DIGITS = 16 };

void audit_reader_free(struct audit_reader *reader)
{
    fd_close(&reader->fd);
    buf_free(&reader->text);
}

void audit_reader_seek(struct audit_reader *reader, int64_t seq)
{
    audit_reader_free(reader);
    *reader = (struct audit_reader){reader->state, -1, .has_begun = true, .passed_seq = seq};
}

off_t audit_reader_tell(const struct audit_reader *reader)
{
    return reader->offset - (off_t)(reader->text.len - reader->taken);
}

/* Under the writers' lock, so that a record on its way is not taken for a torn one. Only the owner
 * can take that lock, since whoever holds it stops every run. */
static bool measure(struct audit_reader *reader, bool is_last)
{
    AUTO_FD int lock = is_last ? state_open_to_read(reader->state, AUDIT_LOCK) : -1;
    reader->may_grow = is_last && lock < 0 && errno == EACCES;
    struct stat info;
    if ((lock >= 0 && TEMP_FAILURE_RETRY(flock(lock, LOCK_SH)) != 0) ||
        fstat(reader->fd, &info) != 0)
        return false;
    reader->size = info.st_size;
    return true;
}

int64_t audit_segment_seq(const struct audit_file *segment)
{
    return strtoll(segment->name + strlen(AUDIT_SEGMENTS "/"), NULL, 10);
}

bool audit_next_segment(const struct state *state, struct audit_file *segment)
{
    struct audit_file next = {""};
    AUTO_DIR DIR *dir = dir_open_at(state->fd, AUDIT_SEGMENTS);
    for (const char *name; dir && (name = dir_next(dir));) {
        if (strspn(name, "0123456789") != SEGMENT_DIGITS ||
            strcmp(name + SEGMENT_DIGITS, ".jsonl") != 0)
            continue;
        const struct audit_file found = audit_segment(strtoll(name, NULL, 10));
        if (strcmp(found.name, segment->name) > 0 &&
            (!*next.name || strcmp(found.name, next.name) < 0))
            next = found;
    }
    errno = errno == ENOENT ? 0 : errno;
    if (errno != 0 || !*next.name)
        return false;
    *segment = next;
    return true;
}

static bool read_chunk(struct audit_reader *reader)
{
    struct buf *text = &reader->text;
    if (text->len - reader->taken > AUDIT_RECORD_MAX) {
        reader->is_overlong = true;
        reader->taken = text->len;
    }
    buf_drop_front(text, reader->taken);
    reader->taken = 0;
    const size_t wanted = (size_t)MIN(CHUNK, reader->size - reader->offset);
    const ssize_t count = pread(reader->fd, buf_reserve(text, wanted), wanted, reader->offset);
    if (count < 0)
        return false;
    if (count == 0) /* someone has cut it short */
        reader->size = reader->offset;
    reader->offset += count;
    buf_resize(text, text->len + (size_t)count);
    if (reader->is_mid_line && text->data[0] == '\n')
        reader->taken = 1;
    reader->is_mid_line = false;
    return true;
}

static bool take_line(struct audit_reader *reader, struct bytes *line)
{
    const char *start = buf_text(&reader->text) + reader->taken;
    const size_t left = reader->text.len - reader->taken;
    const char *end = memchr(start, '\n', left);
    if (!end && (left == 0 || reader->offset < reader->size || reader->may_grow))
        return false;
    const size_t len = end ? (size_t)(end - start) : left;
    *line = (struct bytes){start, reader->is_overlong ? 0 : len};
    reader->taken += len + (end != NULL);
    reader->is_mid_line = !end;
    reader->is_overlong = false;
    reader->line++;
    return true;
}

static bool cannot_read(const struct audit_reader *reader, struct error *err)
{
    return fail_errno(err, REASON_STATE, "cannot read the audit log at %s/%s%s",
                      reader->state->path, reader->file.name,
                      reader->is_archived ? ", in its archive" : "");
}

/* Goes on after the last of the file's first records that are not wanted. */
static bool skip_passed(struct audit_reader *reader)
{
    CLEANUP(tape_free) struct tape tape = {0};
    struct audit_reader wanted = *reader;
    for (struct bytes line;;) {
        if (!take_line(reader, &line)) {
            if (reader->offset >= reader->size)
                break;
            if (!read_chunk(reader))
                return false;
            continue;
        }
        const int64_t seq = tape_number(audit_record_scan(&tape, line), "seq");
        if (seq > reader->passed_seq)
            break;
        if (seq > 0) {
            wanted = *reader;
            wanted.offset = audit_reader_tell(reader);
        }
    }
    reader->offset = wanted.offset;
    reader->line = wanted.line;
    reader->is_mid_line = wanted.is_mid_line;
    reader->is_overlong = false;
    reader->taken = reader->text.len;
    return true;
}

/* Opens the first file of `state` with records after those passed. audit.jsonl is opened before the
 * segments are listed, so a rotation between the two hides nothing. The origin is read last, so it
 * shows any pruning that could have taken a file away. `fd` is -1 if there is no such file. */
static bool open_in(struct audit_reader *reader, const struct state *state,
                    struct audit_origin *origin, struct pool *pool)
{
    fd_close(&reader->fd);
    reader->file = (struct audit_file){AUDIT_LOG};
    AUTO_FD int current = state_open_to_read(state, AUDIT_LOG);
    struct audit_file segment = audit_segment(reader->passed_seq);
    if (current < 0 && errno != ENOENT)
        return false;
    reader->is_current = !audit_next_segment(state, &segment);
    if (reader->is_current && errno != 0)
        return false;
    if (!reader->is_current)
        reader->file = segment;
    reader->fd = reader->is_current ? fd_take(&current) : state_open_to_read(state, segment.name);
    if ((reader->fd < 0 && !reader->is_current && errno != ENOENT) ||
        !audit_origin_read(pool, state, origin))
        return false;
    if (origin->is_archive && !origin->is_damaged &&
        (reader->is_current || audit_segment_seq(&segment) > origin->last.seq)) {
        fd_close(&reader->fd); /* a prune has not finished with it */
        return true;
    }
    errno = ENOENT;
    return reader->fd >= 0 || reader->is_current || origin->after.seq > reader->passed_seq;
}

/* Each archive names the one that was used before it. */
static bool open_archived(struct audit_reader *reader, struct audit_origin origin,
                          struct pool *pool, struct error *err)
{
    const int64_t pruned_seq = origin.after.seq;
    struct state archive = {.path = "an unknown place"};
    reader->is_archived = true;
    for (int64_t after = INT64_MAX; origin.earlier && origin.after.seq < after;) {
        after = origin.after.seq;
        AUTO_FD int fd = open(origin.earlier, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        archive = (struct state){fd, origin.earlier};
        if (fd < 0 || !open_in(reader, &archive, &origin, pool))
            break;
        errno = ENOENT;
        if (!origin.is_archive || !is_same_text(origin.state_id, reader->state->id))
            break;
        if (origin.after.seq <= reader->passed_seq && reader->fd >= 0)
            return true;
    }
    fd_close(&reader->fd);
    return fail_errno(err, REASON_STATE,
                      "the records %" PRId64 " to %" PRId64
                      " of %s were pruned, and cannot be read from the archive at %s",
                      reader->passed_seq + 1, pruned_seq, reader->state->path, archive.path);
}

/* Notes the last record of the file that has been read. */
static bool pass_file(struct audit_reader *reader)
{
    struct audit_link last = {reader->is_current ? 0 : audit_segment_seq(&reader->file)};
    if (reader->is_current && !audit_read_last(reader->fd, &last))
        return false;
    reader->passed_seq = MAX(reader->passed_seq, last.seq);
    return true;
}

bool audit_reader_open(struct audit_reader *reader, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    struct audit_origin origin;
    const bool follows_on = reader->fd >= 0 && !reader->is_archived;
    if (reader->fd >= 0 && !pass_file(reader))
        return cannot_read(reader, err);
    if (!reader->has_begun) {
        if (!audit_origin_read(&pool, reader->state, &origin))
            return cannot_read(reader, err);
        audit_reader_seek(reader, origin.after.seq);
    }
    reader->is_archived = reader->is_mid_line = false;
    reader->line = reader->offset = reader->size = 0;
    if (!open_in(reader, reader->state, &origin, &pool))
        return cannot_read(reader, err);
    if (origin.after.seq > reader->passed_seq && !open_archived(reader, origin, &pool, err))
        return false;
    /* An archive's segments need not begin where the log's do. */
    const bool may_overlap = reader->passed_seq > 0 && (!follows_on || reader->is_archived);
    return reader->fd < 0 ||
           (measure(reader, reader->is_current) && (!may_overlap || skip_passed(reader))) ||
           cannot_read(reader, err);
}

/* A writer that finds the disk full takes back the part of a line that it has written. */
static void forget_unfinished_line(struct audit_reader *reader)
{
    reader->size = reader->offset = audit_reader_tell(reader);
    reader->taken = reader->text.len;
}

/* At the end of a file: goes on in it or in the next, unless the log has no more. */
static bool look_further(struct audit_reader *reader, bool *is_over, struct error *err)
{
    if (reader->fd >= 0) {
        const bool is_last = state_is_file(reader->state, AUDIT_LOG, reader->fd);
        if (!measure(reader, is_last))
            return cannot_read(reader, err);
        *is_over = is_last && reader->offset >= reader->size;
        if (*is_over && reader->may_grow)
            forget_unfinished_line(reader);
        if (*is_over || reader->offset < reader->size || reader->taken < reader->text.len)
            return true;
    }
    if (!audit_reader_open(reader, err))
        return false;
    *is_over = reader->fd < 0;
    return true;
}

bool audit_reader_next(struct audit_reader *reader, struct bytes *line, struct error *err)
{
    *line = (struct bytes){0};
    for (bool is_over = false; !is_over && !take_line(reader, line);)
        if (!(reader->offset < reader->size ? read_chunk(reader) || cannot_read(reader, err)
                                            : look_further(reader, &is_over, err)))
            return false;
    return true;
}

/* With nothing behind a NUL, where no hash would cover it. */
static bool has_hash(const json_t *record, const char *key)
{
    return json_string_length(json_object_get(record, key)) == SHA256_HEX_LEN &&
           is_sha256_hex(doc_text(record, key));
}

json_t *audit_record_parse(struct bytes line)
{
    /* jansson drops a NUL that follows a number, so such a line would verify and yet be unread. */
    if (line.len == 0 || memchr(line.data, '\0', line.len))
        return NULL;
    json_auto_t *record = doc_parse(line, 1, &(struct error){0});
    const bool is_whole = doc_text(record, "event") && record_number(record, "seq") > 0 &&
                          has_hash(record, "prev") && has_hash(record, "hash");
    return is_whole ? json_incref(record) : NULL;
}

static bool is_hash(const struct tape_value *value)
{
    return value && value->string.len == SHA256_HEX_LEN && is_sha256_hex(value->string.data);
}

const struct tape_value *audit_record_scan(struct tape *tape, struct bytes line)
{
    const struct tape_value *record = tape_parse(tape, line);
    const bool is_whole = tape_text(record, "event") && tape_number(record, "seq") > 0 &&
                          is_hash(tape_get(record, "prev")) && is_hash(tape_get(record, "hash"));
    return is_whole ? record : NULL;
}

bool audit_record_take_hash(json_t *record, struct audit_link *link)
{
    link->seq = record_number(record, "seq");
    memcpy(link->hash.hex, doc_text(record, "hash"), sizeof link->hash.hex);
    json_object_del(record, "hash");
    struct sha256 actual;
    return canonical_sha256(record, &actual, &(struct error){0}) &&
           strcmp(actual.hex, link->hash.hex) == 0;
}

bool audit_line_is_unfinished(struct bytes line)
{
    static const char opening[] = "{\"kind\":\"record\",";
    struct bytes written = line;
    while (written.len > 0 && written.data[written.len - 1] == '\0')
        written.len--;
    return line.len > 0 && memcmp(written.data, opening, MIN(written.len, strlen(opening))) == 0 &&
           (written.len == 0 || doc_is_cut_short(written));
}

int64_t record_number(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    const int64_t number = json_integer_value(value);
    return json_is_integer(value) && number >= 0 && number <= DOC_INTEGER_MAX ? number : -1;
}

bool record_says(const json_t *object, const char *key, const char *text)
{
    return is_same_text(doc_text(object, key), text);
}

int64_t record_time(const json_t *object, const char *key)
{
    const char *text = doc_text(object, key);
    int64_t time_ms;
    return text && timestamp_parse(text, &time_ms) ? time_ms : 0;
}
