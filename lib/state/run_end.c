#include "state/run_end.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/text.h"
#include "core/os/fd.h"

enum { NOWHERE = -1 };

struct note {
    const struct run_record *record;
    json_t *end;
    enum durability durability;
    bool was_tried;
};

static bool write_note(void *context, int64_t offset)
{
    struct note *note = context;
    note->was_tried = true;
    json_auto_t *facts = json_pack("{sIsO}", "offset", (json_int_t)offset, "end", note->end);
    return run_record_expire(note->record, facts) &&
           (note->durability == AUDIT_BUFFERED || fdatasync(note->record->fd) == 0);
}

bool run_end_log(const struct run_record *record, json_t *const records[], size_t count,
                 enum durability durability, struct error *err)
{
    struct note note = {record, records[0], durability};
    if (audit_append_notifying(record->state, records, count, durability,
                               &(struct audit_notifier){write_note, &note}, err))
        return true;
    if (!note.was_tried) /* so that sbx-reap can log how it really ended */
        (void)write_note(&note, NOWHERE);
    return false;
}

/* The note holds the record as it was chained, so the line would be these very bytes. */
static bool look_in(int dir, const char *name, const struct run_entry *run, bool *is_logged)
{
    AUTO_FD int fd = openat(dir, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT;
    AUTO_BUF struct buf line = {0};
    doc_add_line(&line, run->end);
    const size_t len = line.len - 1; /* it counts even if its newline was lost */
    AUTO_FREE char *found = must_malloc(len);
    const ssize_t count = pread(fd, found, len, run->end_offset);
    *is_logged = count == (ssize_t)len && memcmp(found, line.data, len) == 0;
    return count >= 0;
}

/* A segment is named by its last seq. */
static bool look_in_segment(const struct state *state, const struct run_entry *run, bool *is_logged)
{
    const int64_t seq = json_integer_value(json_object_get(run->end, "seq"));
    AUTO_DIR DIR *dir = dir_open_at(state->fd, "audit");
    if (!dir)
        return errno == ENOENT;
    AUTO_BUF struct buf first = {0};
    for (const char *name; (name = dir_next(dir));) {
        if (ends_with(name, ".jsonl") && strtoll(name, NULL, 10) >= seq &&
            (first.len == 0 || strcmp(name, first.data) < 0)) {
            buf_free(&first);
            buf_add_text(&first, name);
        }
    }
    return errno == 0 && (first.len == 0 || look_in(dirfd(dir), first.data, run, is_logged));
}

bool run_end_is_logged(const struct state *state, const struct run_entry *run, bool *is_logged,
                       struct error *err)
{
    *is_logged = false;
    /* In this order, a rotation in between hides nothing. */
    return !run->end || run->end_offset < 0 ||
           (look_in(state->fd, "audit.jsonl", run, is_logged) &&
            (*is_logged || look_in_segment(state, run, is_logged))) ||
           fail_errno(err, REASON_STATE, "cannot read the audit log in %s", state->path);
}
