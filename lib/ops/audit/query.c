#include "ops/audit/query.h"

#include <string.h>

#include "core/base/text.h"
#include "core/base/traceparent.h"
#include "core/base/wrap.h"
#include "ops/audit/metrics.h"
#include "ops/audit/view.h"
#include "run/session/live_socket.h"
#include "state/audit_origin.h"
#include "state/audit_reader.h"

static bool is_in_trace(const json_t *doc, const char *trace_id)
{
    struct trace_context context;
    return record_says(doc, "trace_id", trace_id) ||
           (traceparent_parse(doc_text(doc, "traceparent") ?: "", &context) &&
            strcmp(context.trace_id, trace_id) == 0);
}

bool query_wants(const struct query *query, const json_t *doc)
{
    const struct query_filter *filter = &query->filter;
    return (!filter->execution_id || record_says(doc, "execution_id", filter->execution_id)) &&
           (!filter->tenant_id || record_says(doc, "tenant_id", filter->tenant_id)) &&
           (!filter->subject || record_says(doc, "subject", filter->subject)) &&
           (!filter->trace_id || is_in_trace(doc, filter->trace_id)) &&
           (!filter->status || record_says(doc, "status", filter->status)) &&
           (!filter->since_ms || record_time(doc, "time") >= filter->since_ms) &&
           (!filter->until_ms || record_time(doc, "time") < filter->until_ms);
}

static void send_wrapped(const struct query *query, enum frame_kind kind, int64_t order,
                         const struct buf *lines)
{
    AUTO_BUF struct buf text = {0};
    text_add_wrapped(&text, buf_bytes(lines), query->columns);
    if (text.len > 0 || kind == FRAME_ANSWER)
        frame_send(query->out, kind, order, buf_bytes(&text));
}

void query_send(const struct query *query, int64_t order, json_t *doc)
{
    AUTO_BUF struct buf heading = {0};
    AUTO_BUF struct buf lines = {0};
    if (query->names_log && query->format != AS_OTLP)
        put_text(doc, "state_dir", query->log->real_path);
    if (query->format != AS_TEXT) {
        doc_add_line(&lines, doc);
        frame_send(query->out, FRAME_ANSWER, order, buf_bytes(&lines));
        return;
    }
    if (query->kind == QUERY_VERIFY) {
        view_add_verification(&lines, doc);
    } else if (query->kind == QUERY_PRUNE) {
        view_add_pruned(&lines, doc);
    } else if (doc_is(doc, "output")) {
        view_add_output(&lines, doc);
    } else if (doc_is(doc, "record") && query->filter.execution_id) {
        view_add_step(&lines, doc);
    } else {
        view_add_heading(&heading, doc);
        view_add_row(&lines, doc);
    }
    send_wrapped(query, FRAME_HEADING, order, &heading);
    send_wrapped(query, FRAME_ANSWER, order, &lines);
}

static json_t *describe_run(const struct run_entry *run)
{
    json_t *doc = doc_new("active");
    const char *live_state = run->is_cancelled ? "cancelled" : run->state;
    put_text(doc, "state", run->is_live ? live_state : "orphaned");
    put_time(doc, "time", run->active_at_ms ? run->active_at_ms : run->claimed_at_ms);
    put_text(doc, "execution_id", run->execution_id);
    put_text(doc, "tenant_id", run->tenant_id);
    put_text(doc, "subject", run->subject);
    put_text(doc, "trace_id", run->trace_id);
    if (run->traceparent)
        put_text(doc, "traceparent", run->traceparent);
    put_text(doc, "contract_digest", run->contract_digest);
    put_text(doc, "risk", run->risk);
    put_text(doc, "tool", run->tool);
    put_measure(doc, "pid", run->is_live ? run->pid : -1);
    json_t *resources = put_array(doc, "resources");
    for (size_t i = 0; i < run->resources.count; i++) {
        json_t *resource = append_object(resources);
        put_text(resource, "kind", run->resources.items[i].kind);
        put_text(resource, "path", run->resources.items[i].path);
    }
    return doc;
}

static bool answer_active(struct query *query, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    struct run_entries runs = {0};
    if (!run_list(&pool, &query->log->state, &runs, err))
        return false;
    for (size_t i = 0; i < runs.count; i++) {
        json_auto_t *doc = describe_run(&runs.items[i]);
        if (query_wants(query, doc))
            query_send(query, query->kind == QUERY_ACTIVE ? record_time(doc, "time") : INT64_MAX,
                       doc);
    }
    return true;
}

static enum session_state session_state_of(const struct session *session,
                                           const struct session_view *view)
{
    if (view->is_in_use)
        return SESSION_ACTIVE;
    if (view->damage.reason != REASON_NONE)
        return SESSION_DAMAGED;
    if (session_has_expired(&view->meta))
        return SESSION_EXPIRED;
    return session_is_live(session) ? SESSION_IDLE : SESSION_SUSPENDED;
}

static bool answer_sessions(struct query *query, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    struct sessions all;
    if (!sessions_list(&pool, &query->log->state, query->filter.tenant_id, NULL, &all, err))
        return false;
    for (size_t i = 0; i < all.count; i++) {
        AUTO_POOL struct pool own = {0};
        struct session_view view;
        if (!session_view(&own, &all.items[i], &view, err))
            return false;
        struct session_metadata meta = view.is_in_use ? session_view_metadata(&view) : view.meta;
        if (query->filter.tenant_id)
            meta.tenant_id = query->filter.tenant_id;
        json_auto_t *doc = session_document(&meta, session_state_of(&all.items[i], &view));
        put_text(doc, "key", all.items[i].key.text);
        if ((view.is_stored || meta.name) && query_wants(query, doc))
            query_send(query, 0, doc);
    }
    return true;
}

static bool count_records(const struct state *state, int64_t after_seq, struct metrics *metrics,
                          int64_t *damaged_lines, struct error *err)
{
    CLEANUP(audit_reader_free) struct audit_reader reader = {state, -1};
    CLEANUP(tape_free) struct tape tape = {0};
    audit_reader_seek(&reader, after_seq);
    for (struct bytes line; audit_reader_next(&reader, &line, err);) {
        if (!line.data)
            return true;
        const struct tape_value *record = audit_record_scan(&tape, line);
        if (record)
            metrics_count(metrics, record);
        else
            *damaged_lines += !audit_line_is_unfinished(line);
    }
    return false;
}

static bool answer_metrics(const struct query *query, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    const struct log *log = query->log;
    struct audit_origin origin;
    struct run_entries runs;
    int64_t damaged_lines = 0;
    if (!audit_origin_require(&pool, &log->state, &origin, err))
        return false;
    struct metrics *metrics = metrics_new(&pool, origin.checkpoint);
    if (!count_records(&log->state, origin.after.seq, metrics, &damaged_lines, err) ||
        (log->is_own && !run_list(&pool, &log->state, &runs, err)))
        return false;
    metrics_set_gauges(metrics, log->is_own ? &runs : NULL, damaged_lines);
    for (size_t i = 0;; i++) {
        AUTO_BUF struct buf heading = {0};
        AUTO_BUF struct buf series = {0};
        if (!metrics_add(metrics, i, log->real_path, &heading, &series))
            return true;
        frame_send(query->out, FRAME_HEADING, (int64_t)i, buf_bytes(&heading));
        frame_send(query->out, FRAME_ANSWER, (int64_t)i, buf_bytes(&series));
    }
}

bool query_answer(struct query *query, struct error *err)
{
    if (query->kind == QUERY_ACTIVE)
        return answer_active(query, err);
    if (query->kind == QUERY_SESSIONS)
        return answer_sessions(query, err);
    if (query->kind == QUERY_METRICS)
        return answer_metrics(query, err);
    /* An execution's history ends with its state, if it is still active. */
    const bool is_history = query->kind == QUERY_RECORDS && query->filter.execution_id &&
                            query->format == AS_TEXT && !query->follows && query->log->is_own;
    return query_walk_log(query, err) && (!is_history || answer_active(query, err));
}
