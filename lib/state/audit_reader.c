#include "state/audit_reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/os/fd.h"

enum { CHUNK = 64 * KIB, SEGMENT_DIGITS = 16 };

void audit_reader_free(struct audit_reader *reader)
{
    fd_close(&reader->fd);
    buf_free(&reader->text);
}

/* Under the writers' lock, so that a record on its way is not taken for a torn one. */
static bool measure(struct audit_reader *reader)
{
    AUTO_FD int lock = state_open_to_read(reader->state, AUDIT_LOCK);
    struct stat info;
    if ((lock >= 0 && TEMP_FAILURE_RETRY(flock(lock, LOCK_SH)) != 0) ||
        fstat(reader->fd, &info) != 0)
        return false;
    reader->size = info.st_size;
    return true;
}

bool audit_next_segment(const struct state *state, struct audit_file *segment)
{
    struct audit_file next = {""};
    AUTO_DIR DIR *dir = dir_open_at(state->fd, "audit");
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

/* audit.jsonl is opened before the segments are listed, so a rotation between the two hides
 * nothing. Leaves `fd` at -1 if there is no log yet. */
static bool open_next(struct audit_reader *reader)
{
    const struct state *state = reader->state;
    AUTO_FD int current = state_open_to_read(state, AUDIT_LOG);
    if (current < 0 && errno != ENOENT)
        return false;
    bool has_segment = audit_next_segment(state, &reader->segment);
    if (has_segment && reader->is_current && state_is_file(state, reader->segment.name, reader->fd))
        has_segment = audit_next_segment(state, &reader->segment); /* read under its old name */
    if (!has_segment && errno != 0)
        return false;

    fd_close(&reader->fd);
    reader->file = has_segment ? reader->segment : (struct audit_file){AUDIT_LOG};
    reader->fd = has_segment ? state_open_to_read(state, reader->file.name) : fd_take(&current);
    reader->is_current = !has_segment;
    reader->line = reader->offset = reader->size = 0;
    reader->is_mid_line = false;
    return reader->fd >= 0 ? measure(reader) : !has_segment;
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
    if (!end && (left == 0 || reader->offset < reader->size))
        return false;
    const size_t len = end ? (size_t)(end - start) : left;
    *line = (struct bytes){start, reader->is_overlong ? 0 : len};
    reader->taken += len + (end != NULL);
    reader->is_mid_line = !end;
    reader->is_overlong = false;
    reader->line++;
    return true;
}

/* At the end of a file: goes on in it or in the next, unless the log has no more. */
static bool look_further(struct audit_reader *reader, bool *is_over)
{
    if (reader->fd >= 0) {
        const bool is_last = state_is_file(reader->state, AUDIT_LOG, reader->fd);
        if (!measure(reader))
            return false;
        *is_over = is_last && reader->offset >= reader->size;
        if (*is_over || reader->offset < reader->size)
            return true;
    }
    if (!open_next(reader))
        return false;
    *is_over = reader->fd < 0;
    return true;
}

bool audit_reader_next(struct audit_reader *reader, struct bytes *line, struct error *err)
{
    *line = (struct bytes){0};
    for (bool is_over = false; !is_over && !take_line(reader, line);)
        if (!(reader->offset < reader->size ? read_chunk(reader) : look_further(reader, &is_over)))
            return fail_errno(err, REASON_STATE, "cannot read the audit log at %s/%s",
                              reader->state->path, reader->file.name);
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
    json_auto_t *record = doc_parse(line, 1, &(struct error){0});
    const bool is_whole = doc_text(record, "event") && record_number(record, "seq") > 0 &&
                          has_hash(record, "prev") && has_hash(record, "hash");
    return is_whole ? json_incref(record) : NULL;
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
