#include "state/run_end.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "core/os/fd.h"
#include "state/audit_reader.h"

enum { NOWHERE = -1 };

bool run_end_log(const struct run_record *record, json_t *const records[], size_t count,
                 enum durability durability, struct error *err)
{
    CLEANUP(audit_writer_close) struct audit_writer writer;
    const bool is_chained = audit_prepare(record->state, records, count, &writer, err);
    /* Also without a place in the log, so that sbx-reap can log how it really ended. */
    const bool is_saved =
        run_record_set_end(record, records[0], is_chained ? writer.offset : NOWHERE) &&
        (durability == AUDIT_BUFFERED || fdatasync(record->fd) == 0);
    if (is_chained && !is_saved)
        return fail_errno(err, REASON_STATE, "cannot write to %s/" AUDIT_LOG, record->state->path);
    return is_chained && audit_commit(&writer, durability, err);
}

/* The run's record holds the end as it was chained, so the line would be these very bytes. */
static bool look_in(const char *name, const struct run_entry *run, bool *is_logged)
{
    AUTO_FD int fd = state_open_to_read(run->record.state, name);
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

bool run_end_is_logged(const struct run_entry *run, bool *is_logged, struct error *err)
{
    *is_logged = false;
    if (!run->end || run->end_offset < 0)
        return true;
    /* In this order, a rotation in between hides nothing. */
    bool ok = look_in(AUDIT_LOG, run, is_logged);
    struct audit_file segment = audit_segment(record_number(run->end, "seq") - 1);
    if (ok && !*is_logged)
        ok = audit_next_segment(run->record.state, &segment) ? look_in(segment.name, run, is_logged)
                                                             : errno == 0;
    return ok || fail_errno(err, REASON_STATE, "cannot read the audit log in %s",
                            run->record.state->path);
}
