/* The questions that are answered record by record, to the end of the log and beyond. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"
#include "ops/audit/alerts.h"
#include "ops/audit/otlp.h"
#include "ops/audit/query.h"
#include "state/audit_origin.h"
#include "state/audit_reader.h"

enum { FOLLOW_POLL_MS = 200, POSITION_EVERY_MS = 1000 };
enum { TO_THE_SECOND = sizeof "2026-01-31T12:00:00" - 1 };

struct walk {
    struct query *query;
    struct pool pool;
    struct audit_reader reader;
    struct tape tape;
    struct run_history history;
    json_t *resource;       /* for OTLP, or NULL */
    bool needs_history;     /* records outside the filter's times may bear on those inside */
    struct timestamp since; /* as text, which sorts as times do */
    struct timestamp until;
    struct bytes name; /* a plain word that each wanted record has, or absent */
    int64_t order;
    struct audit_link position;
    bool has_moved; /* since the position was sent */
    int64_t position_due_ms;
};

static void walk_free(struct walk *walk)
{
    audit_reader_free(&walk->reader);
    tape_free(&walk->tape);
    pool_free(&walk->pool);
}

static bool is_out_of_range(const struct walk *walk, const char *time)
{
    const struct query_filter *filter = &walk->query->filter;
    return (filter->since_ms && strncmp(time, walk->since.text, TO_THE_SECOND) < 0) ||
           (filter->until_ms && strncmp(time, walk->until.text, TO_THE_SECOND) > 0);
}

/* Whether the line has a `time`, and each one at any depth is out of range. */
static bool has_only_other_times(const struct walk *walk, struct bytes line)
{
    const struct bytes key = bytes_of("\"time\"");
    const char *const end = line.data + line.len;
    bool has_any = false;
    for (const char *at; (at = tape_search(line, key)); has_any = true) {
        line = (struct bytes){at + key.len, (size_t)(end - at) - key.len};
        if (line.len < 2 + TO_THE_SECOND || !bytes_start_with(line, bytes_of(":\"")) ||
            memchr(line.data, '\\', 2 + TO_THE_SECOND) || !is_out_of_range(walk, line.data + 2))
            return false;
    }
    return has_any;
}

/* Rules a line out by its text. sbx spells a plain name as it is. Whoever spells it with an escape
 * keeps the record's hash, and must not hide the record by that. */
static bool is_plainly_unwanted(const struct walk *walk, struct bytes line)
{
    const struct query_filter *filter = &walk->query->filter;
    const bool has_range = !walk->needs_history && (filter->since_ms || filter->until_ms);
    return !walk->query->cursor &&
           ((walk->name.data && !tape_search(line, walk->name)) ||
            (has_range && has_only_other_times(walk, line))) &&
           !tape_search(line, bytes_of("\\u"));
}

static bool may_be(const char *wanted, const struct tape_value *record, const char *key)
{
    return !wanted || is_same_text(tape_text(record, key), wanted);
}

/* Building a record as JSON is nearly all of the cost. query_wants has the last word. */
static bool may_concern(const struct walk *walk, const struct tape_value *record)
{
    const struct query_filter *filter = &walk->query->filter;
    const char *time = tape_text(record, "time");
    if (!may_be(filter->execution_id, record, "execution_id") ||
        !may_be(filter->tenant_id, record, "tenant_id"))
        return false;
    return walk->needs_history ||
           (may_be(filter->subject, record, "subject") &&
            may_be(filter->status, record, "status") && (!time || !is_out_of_range(walk, time)));
}

/* With a NULL `record`, the clean-ups that are overdue: trouble now, however long ago it began. */
static void answer_alerts(struct walk *walk, json_t *record)
{
    struct query query = *walk->query;
    json_auto_t *alerts = record ? alerts_of_record(&walk->history, record)
                                 : alerts_overdue(&walk->history, unix_ms());
    if (!record)
        query.filter.since_ms = 0;
    for (size_t i = 0; i < json_array_size(alerts); i++) {
        json_t *alert = json_array_get(alerts, i);
        walk->has_moved = true;
        if (!query_wants(&query, alert))
            continue;
        json_auto_t *otlp = walk->resource ? otlp_of_alert(walk->resource, alert, record) : NULL;
        query_send(&query, walk->order, otlp ?: alert);
    }
}

static bool answer_output(const struct walk *walk, const json_t *record, struct error *err)
{
    const struct state *state = &walk->query->log->state;
    const char *path = doc_text(record, "path");
    if (!record_says(record, "event", "output") || !query_wants(walk->query, record) || !path ||
        !starts_with(path, "output/") || !is_word(path + strlen("output/"), "-.") ||
        record_time(record, "expires_at") <= unix_ms())
        return true;
    AUTO_BUF struct buf text = {0};
    AUTO_FD int fd = state_open_to_read(state, path);
    if (fd < 0 || !fd_read_all(fd, DOC_BYTES_MAX, &text))
        return errno == ENOENT ||
               fail_errno(err, REASON_STATE, "cannot read %s/%s", state->path, path);
    if (!record_says(record, "sha256", sha256_of(buf_bytes(&text)).hex))
        return fail(err, REASON_STATE, "%s/%s was changed after it was recorded", state->path,
                    path);
    json_auto_t *output = doc_parse(buf_bytes(&text), 1, err);
    if (output)
        query_send(walk->query, walk->order, output);
    return output != NULL;
}

static bool answer_record(struct walk *walk, json_t *record, struct error *err)
{
    const struct query *query = walk->query;
    walk->order = record_time(record, "time");
    if (query->kind == QUERY_OUTPUT)
        return answer_output(walk, record, err);
    if (query->kind == QUERY_RECORDS) {
        json_auto_t *otlp =
            walk->resource ? otlp_of_record(walk->resource, &walk->history, record) : NULL;
        if ((otlp || !walk->resource) && query_wants(query, record))
            query_send(query, walk->order, otlp ?: record);
    }
    if (walk->needs_history)
        answer_alerts(walk, record);
    return true;
}

static bool take_line(struct walk *walk, struct bytes line, struct error *err)
{
    if (is_plainly_unwanted(walk, line))
        return true;
    const struct tape_value *scanned = audit_record_scan(&walk->tape, line);
    if (!scanned) {
        walk->query->damaged_lines += !audit_line_is_unfinished(line);
        return true;
    }
    json_auto_t *record = may_concern(walk, scanned) ? audit_record_parse(line) : NULL;
    if (record && !answer_record(walk, record, err))
        return false;
    walk->position.seq = tape_number(scanned, "seq");
    memcpy(walk->position.hash.hex, tape_text(scanned, "hash"), sizeof walk->position.hash.hex);
    walk->has_moved = true;
    return true;
}

static void send_position(struct walk *walk)
{
    if (!walk->query->cursor || !walk->has_moved)
        return;
    json_auto_t *position = json_object();
    AUTO_BUF struct buf text = {0};
    put_text(position, "after", audit_link_format(&walk->position).text);
    put(position, "runs", json_incref(walk->history.all));
    doc_add_line(&text, position);
    frame_send(walk->query->out, FRAME_POSITION, 0, buf_bytes(&text));
    frame_flush(walk->query->out);
    walk->has_moved = false;
    walk->position_due_ms = steady_ms() + POSITION_EVERY_MS;
}

/* A power cut can take records that were printed, and others then get their numbers. */
static bool is_continued(struct walk *walk, const struct audit_origin *origin, bool *out,
                         struct error *err)
{
    const struct audit_link *after = &walk->position;
    struct audit_link head = origin->last;
    if (!origin->is_archive && !audit_read_head(walk->reader.state, &head, err))
        return false;
    audit_reader_seek(&walk->reader, after->seq);
    const struct tape_value *next = NULL;
    for (struct bytes line = {""}; line.data && !next;) {
        if (!audit_reader_next(&walk->reader, &line, err))
            return false;
        next = audit_record_scan(&walk->tape, line);
    }
    *out = next ? is_same_text(tape_text(next, "prev"), after->hash.hex)
                : audit_link_equal(&head, after);
    return true;
}

/* Whatever came after a position is wanted, however old it is by now. */
static bool resume(struct walk *walk, const struct audit_origin *origin, struct error *err)
{
    struct query *query = walk->query;
    const struct state *state = &query->log->state;
    json_t *saved = cursor_position(query->cursor, state->id);
    frame_send(query->out, FRAME_IDENTITY, 0, bytes_of(state->id));
    walk->has_moved = true;
    if (!audit_link_parse(doc_text(saved, "after"), &walk->position))
        return true;
    query->filter.since_ms = 0;
    bool is_known = origin->is_archive && walk->position.seq > origin->last.seq;
    if (!is_known && !is_continued(walk, origin, &is_known, err))
        return false;
    if (is_known) {
        walk->history = run_history_new(&walk->pool, json_object_get(saved, "runs"));
        return true;
    }
    query->warn(pool_printf(&walk->pool,
                            "%s does not continue the record %" PRId64
                            " at which the cursor stands, so it is read again from its beginning",
                            state->path, walk->position.seq));
    walk->position = origin->after;
    return true;
}

/* Retained output can outlast its record's time in the log. */
static void include_archive(struct walk *walk, const struct audit_origin *origin)
{
    struct state archive;
    struct audit_origin holds;
    if (record_time(origin->checkpoint, "output_until") > unix_ms() && origin->earlier &&
        state_open_foreign(&walk->pool, origin->earlier, &archive, &(struct error){0}) &&
        audit_origin_read(&walk->pool, &archive, &holds) && holds.is_archive && !holds.is_damaged)
        walk->position = holds.after;
}

static bool begin(struct walk *walk, struct error *err)
{
    const struct query *query = walk->query;
    const struct log *log = query->log;
    struct audit_origin origin;
    if (!audit_origin_read(&walk->pool, &log->state, &origin))
        return fail_errno(err, REASON_STATE, "cannot read the audit log in %s", log->state.path);
    walk->position = origin.after;
    walk->history = run_history_new(&walk->pool, NULL);
    walk->needs_history = query->kind == QUERY_ALERTS || query->format == AS_OTLP;
    walk->since = timestamp_format(query->filter.since_ms);
    walk->until = timestamp_format(query->filter.until_ms);
    const char *name = query->filter.execution_id ?: query->filter.trace_id ?: query->filter.tenant_id;
    if (name && is_word(name, "-_.:@"))
        walk->name = bytes_of(name);
    if (query->format == AS_OTLP)
        walk->resource = otlp_resource(&walk->pool, log->real_path, log->state.id);
    if (query->kind == QUERY_OUTPUT)
        include_archive(walk, &origin);
    if (origin.earlier && query->kind == QUERY_RECORDS)
        frame_send(query->out, FRAME_NOTE, 0,
                   bytes_of(pool_printf(&walk->pool, "; older records are in the archive %s",
                                        origin.earlier)));
    if (query->cursor && !resume(walk, &origin, err))
        return false;
    audit_reader_seek(&walk->reader, walk->position.seq);
    return true;
}

static void await_more(struct walk *walk)
{
    send_position(walk);
    frame_send(walk->query->out, FRAME_IDLE, 0, (struct bytes){0});
    frame_flush(walk->query->out);
    cancel_poll(NULL, 0, FOLLOW_POLL_MS);
}

bool query_walk_log(struct query *query, struct error *err)
{
    CLEANUP(walk_free) struct walk walk = {query, .reader = {&query->log->state, -1}};
    if (!begin(&walk, err))
        return false;
    walk.position_due_ms = steady_ms() + POSITION_EVERY_MS;
    bool ok = true;
    for (struct bytes line; ok && !query->out->is_broken && !cancel_cause();) {
        ok = audit_reader_next(&walk.reader, &line, err) &&
             (!line.data || take_line(&walk, line, err));
        if (query->cursor && steady_ms() >= walk.position_due_ms)
            send_position(&walk);
        if (!ok || line.data)
            continue;
        if (walk.needs_history)
            answer_alerts(&walk, NULL);
        if (!query->follows)
            break;
        await_more(&walk);
    }
    send_position(&walk);
    return ok;
}
