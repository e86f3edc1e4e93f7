#include "ops/audit/query.h"

#include <errno.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/wrap.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"
#include "ops/audit/alerts.h"
#include "ops/audit/metrics.h"
#include "ops/audit/view.h"
#include "run/session/live_socket.h"
#include "state/audit_reader.h"

enum { FOLLOW_POLL_MS = 200 };

static bool matches_identity(const struct query *query, const json_t *doc)
{
    return (!query->execution_id || record_says(doc, "execution_id", query->execution_id)) &&
           (!query->tenant_id || record_says(doc, "tenant_id", query->tenant_id));
}

static bool is_wanted(const struct query *query, const json_t *doc)
{
    return matches_identity(query, doc) &&
           (!query->status || record_says(doc, "status", query->status)) &&
           (!query->since_ms || record_time(doc, "time") >= query->since_ms);
}

static void print(struct query *query, const struct buf *text)
{
    query->answers++;
    query->is_output_lost = query->is_output_lost || !query->print(buf_bytes(text));
}

static void add_view(struct buf *out, const struct query *query, json_t *doc)
{
    AUTO_BUF struct buf lines = {0};
    if (doc_is(doc, "output"))
        view_add_output(&lines, doc);
    else if (doc_is(doc, "record") && query->execution_id)
        view_add_step(&lines, doc);
    else
        view_add_row(&lines, doc, query->answers == 0);
    text_add_wrapped(out, buf_bytes(&lines), query->columns);
}

static void answer(struct query *query, json_t *doc)
{
    AUTO_BUF struct buf text = {0};
    if (query->format == FORMAT_JSON)
        doc_add_line(&text, doc);
    else
        add_view(&text, query, doc);
    print(query, &text);
}

/* Parsing is nearly all of the cost, and sbx spells a plain name as it is. Whoever spells it with
 * an escape keeps the record's hash, and must not hide the record by that. */
static bool may_concern(const struct query *query, struct bytes line)
{
    const char *name = query->execution_id ? query->execution_id : query->tenant_id;
    return !name || !is_word(name, "-_.:@") || memmem(line.data, line.len, name, strlen(name)) ||
           memmem(line.data, line.len, "\\u", 2);
}

/* With a NULL `record`, the clean-ups that are overdue: trouble now, however long ago it began. */
static void answer_alerts(struct query *query, json_t *pending, json_t *record)
{
    json_auto_t *alerts =
        record ? alerts_of_record(pending, record) : alerts_overdue(pending, unix_ms());
    for (size_t i = 0; i < json_array_size(alerts); i++)
        if (!record || is_wanted(query, json_array_get(alerts, i)))
            answer(query, json_array_get(alerts, i));
}

static bool answer_output(struct query *query, const json_t *record, struct error *err)
{
    const char *path = doc_text(record, "path");
    if (!record_says(record, "event", "output") || !is_wanted(query, record) || !path ||
        !starts_with(path, "output/") || !is_word(path + strlen("output/"), "-.") ||
        record_time(record, "expires_at") <= unix_ms())
        return true;
    AUTO_BUF struct buf text = {0};
    if (!file_read(query->state->fd, path, DOC_BYTES_MAX, &text))
        return errno == ENOENT ||
               fail_errno(err, REASON_STATE, "cannot read %s/%s", query->state->path, path);
    if (!record_says(record, "sha256", sha256_of(buf_bytes(&text)).hex))
        return fail(err, REASON_STATE, "%s/%s was changed after it was recorded",
                    query->state->path, path);
    json_auto_t *output = doc_parse(buf_bytes(&text), 1, err);
    if (output)
        answer(query, output);
    return output != NULL;
}

/* `metrics` is only for QUERY_METRICS. */
static bool walk_log(struct query *query, struct metrics *metrics, struct error *err)
{
    CLEANUP(audit_reader_free) struct audit_reader reader = {query->state, -1};
    json_auto_t *pending = json_object();
    for (struct bytes line; !query->is_output_lost && !cancel_cause();) {
        if (!audit_reader_next(&reader, &line, err))
            return false;
        if (!line.data) {
            answer_alerts(query, pending, NULL);
            if (!query->follows)
                break;
            cancel_poll(NULL, 0, FOLLOW_POLL_MS);
        }
        if (!line.data || !may_concern(query, line))
            continue;
        json_auto_t *record = audit_record_parse(line);
        if (!record)
            query->damaged_lines += !audit_line_is_unfinished(line);
        else if (query->kind == QUERY_METRICS)
            metrics_count(metrics, record);
        else if (query->kind == QUERY_ALERTS && matches_identity(query, record))
            answer_alerts(query, pending, record);
        else if (query->kind == QUERY_RECORDS && is_wanted(query, record))
            answer(query, record);
        else if (query->kind == QUERY_OUTPUT && !answer_output(query, record, err))
            return false;
    }
    return true;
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
    if (!run_list(&pool, query->state, &runs, err))
        return false;
    for (size_t i = 0; i < runs.count; i++) {
        json_auto_t *doc = describe_run(&runs.items[i]);
        if (is_wanted(query, doc))
            answer(query, doc);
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
    if (!sessions_list(&pool, query->state, query->tenant_id, NULL, &all, err))
        return false;
    for (size_t i = 0; i < all.count; i++) {
        AUTO_POOL struct pool own = {0};
        struct session_view view;
        if (!session_view(&own, &all.items[i], &view, err))
            return false;
        struct session_metadata meta = view.is_in_use ? session_view_metadata(&view) : view.meta;
        if (query->tenant_id)
            meta.tenant_id = query->tenant_id;
        json_auto_t *doc = session_document(&meta, session_state_of(&all.items[i], &view));
        put_text(doc, "key", all.items[i].key.text);
        if ((view.is_stored || meta.name) && is_wanted(query, doc))
            answer(query, doc);
    }
    return true;
}

static bool answer_metrics(struct query *query, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    struct metrics *metrics = metrics_new(&pool);
    struct run_entries runs;
    if (!walk_log(query, metrics, err) || !run_list(&pool, query->state, &runs, err))
        return false;
    AUTO_BUF struct buf text = {0};
    metrics_add(&text, metrics, &runs, query->damaged_lines);
    query->damaged_lines = 0; /* they are in the answer */
    print(query, &text);
    return true;
}

bool query_answer(struct query *query, struct error *err)
{
    if (query->kind == QUERY_ACTIVE)
        return answer_active(query, err);
    if (query->kind == QUERY_SESSIONS)
        return answer_sessions(query, err);
    if (query->kind == QUERY_METRICS)
        return answer_metrics(query, err);
    if (!walk_log(query, NULL, err))
        return false;
    if (query->kind != QUERY_RECORDS || !query->execution_id || query->format == FORMAT_JSON ||
        query->follows)
        return true;
    /* The execution may still be active. */
    const int64_t printed = query->answers;
    query->answers = 0;
    const bool ok = answer_active(query, err);
    query->answers += printed;
    return ok;
}
