#include "ops/audit/otlp.h"

#include <inttypes.h>
#include <string.h>

#include "core/base/text.h"
#include "core/base/traceparent.h"
#include "state/audit_reader.h"

/* As opentelemetry-proto numbers them. */
enum span_kind { SPAN_INTERNAL = 1, SPAN_CLIENT = 3 };
enum { SPAN_STATUS_ERROR = 2 };
enum severity_number { LOG_INFO = 9, LOG_WARN = 13 };

enum { HTTP_ERRORS_FROM = 400, ATTRIBUTE_TEXT_MAX = 4096 };

/* The ids are hashes of what every record of a run has, so they are the same on each export. */
struct run_ids {
    struct trace_context own;
    char parent_id[SPAN_ID_LEN + 1]; /* the caller's span, or empty */
};

static void derive_id(char *out, size_t len, const char *purpose, const char *from)
{
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "%s %s", purpose, from);
    memcpy(out, sha256_of(buf_bytes(&text)).hex, len);
    out[len] = '\0';
}

static struct run_ids ids_of(const json_t *record)
{
    AUTO_POOL struct pool pool = {0};
    struct run_ids ids = {0};
    const char *trace_id = doc_text(record, "trace_id");
    const char *own = doc_text(record, "hash") ?: "";
    const char *run =
        doc_text(record, "contract_digest") ?: doc_text(record, "execution_id") ?: own;
    if (traceparent_parse(doc_text(record, "traceparent") ?: "", &ids.own))
        memcpy(ids.parent_id, ids.own.span_id, sizeof ids.parent_id);
    else if (trace_id && is_w3c_trace_id(trace_id))
        memcpy(ids.own.trace_id, trace_id, sizeof ids.own.trace_id);
    else if (trace_id && *trace_id)
        derive_id(ids.own.trace_id, TRACE_ID_LEN, "trace_id",
                  pool_printf(&pool, "%s %s", doc_text(record, "tenant_id") ?: "", trace_id));
    else
        derive_id(ids.own.trace_id, TRACE_ID_LEN, "trace", run);
    /* One contract can be refused many times, and also run. */
    derive_id(ids.own.span_id, SPAN_ID_LEN, "run",
              record_says(record, "event", "refusal") ? own : run);
    return ids;
}

/* Numbers of 64 bits are strings in OTLP/JSON. */
static void put_nanoseconds(json_t *object, const char *key, int64_t unix_time_ms)
{
    const int64_t ms = MIN(MAX(unix_time_ms, 0), INT64_MAX / 1000000);
    put(object, key, json_sprintf("%" PRId64, ms * 1000000));
}

/* Many back ends show only plain values and lists of them, so any other is JSON text. */
static json_t *any_value(const json_t *value, bool is_item)
{
    json_t *any = json_object();
    AUTO_BUF struct buf text = {0};
    if (json_is_boolean(value)) {
        put(any, "boolValue", json_boolean(json_is_true(value)));
    } else if (json_is_integer(value)) {
        put(any, "intValue", json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(value)));
    } else if (json_is_array(value) && !is_item) {
        json_t *values = put_array(put_object(any, "arrayValue"), "values");
        for (size_t i = 0; i < json_array_size(value); i++)
            json_array_append_new(values, any_value(json_array_get(value, i), true));
    } else {
        if (!json_is_string(value))
            doc_add_line(&text, value);
        const struct bytes whole =
            text.data ? (struct bytes){text.data, text.len - 1}
                      : (struct bytes){json_string_value(value), json_string_length(value)};
        put(any, "stringValue",
            text_value((struct bytes){whole.data, MIN(whole.len, ATTRIBUTE_TEXT_MAX)}));
    }
    return any;
}

/* `flat` is an object of attributes by their names. */
static void put_attributes(json_t *object, json_t *flat)
{
    json_t *attributes = put_array(object, "attributes");
    const char *key;
    const json_t *value;
    json_object_foreach (flat, key, value) {
        json_t *attribute = append_object(attributes);
        put_text(attribute, "key", key);
        put(attribute, "value", any_value(value, false));
    }
}

static void flatten(json_t *flat, const char *name, json_t *value)
{
    const char *key;
    json_t *member;
    if (!json_is_object(value) && value && !json_is_null(value) &&
        !(json_is_array(value) && json_array_size(value) == 0))
        put(flat, name, json_incref(value));
    json_object_foreach (value, key, member) {
        AUTO_BUF struct buf longer = {0};
        buf_printf(&longer, "%s.%s", name, key);
        if (strcmp(key, "signature") != 0)
            flatten(flat, longer.data, member);
    }
}

/* Each field that says something, as sbx.FIELD. */
static json_t *attributes_of(json_t *doc)
{
    static const char *const left_out[] = {"kind",        "version", "time",   "prev",  "hash",
                                           "traceparent", "totals",  "grants", "event", "timings"};
    json_auto_t *fields = json_copy(doc);
    for (size_t i = 0; i < LEN(left_out); i++)
        json_object_del(fields, left_out[i]);
    json_t *capabilities = put_array(fields, "capabilities");
    const char *name;
    const json_t *grant;
    json_object_foreach (json_object_get(doc, "grants"), name, grant)
        json_array_append_new(capabilities, text_value(bytes_of(name)));
    json_t *flat = json_object();
    flatten(flat, "sbx", fields);
    return flat;
}

json_t *otlp_resource(struct pool *pool, const char *state_dir, const char *state_id)
{
    json_t *resource = doc_keep(pool, json_object());
    json_auto_t *flat = json_object();
    put_text(flat, "service.name", "sbx");
    put_text(flat, "service.instance.id", state_id);
    put_text(flat, "sbx.state_dir", state_dir);
    put_attributes(resource, flat);
    return resource;
}

static json_t *new_export(json_t *resource, bool is_spans, json_t **items)
{
    json_t *doc = json_object();
    json_t *of_resource =
        append_object(put_array(doc, is_spans ? "resourceSpans" : "resourceLogs"));
    put(of_resource, "resource", json_incref(resource));
    json_t *of_scope = append_object(put_array(of_resource, is_spans ? "scopeSpans" : "scopeLogs"));
    put_text(put_object(of_scope, "scope"), "name", "sbx-audit");
    *items = put_array(of_scope, is_spans ? "spans" : "logRecords");
    return doc;
}

struct period {
    int64_t start_ms;
    int64_t end_ms;
};

/* With a NULL `child`, the run's own span. */
static json_t *add_span(json_t *spans, const struct run_ids *ids, const char *child,
                        const char *name, struct period period)
{
    json_t *span = append_object(spans);
    char child_id[SPAN_ID_LEN + 1] = "";
    if (child)
        derive_id(child_id, SPAN_ID_LEN, child, ids->own.span_id);
    put_text(span, "traceId", ids->own.trace_id);
    put_text(span, "spanId", child ? child_id : ids->own.span_id);
    if (child || *ids->parent_id)
        put_text(span, "parentSpanId", child ? ids->own.span_id : ids->parent_id);
    put_text(span, "name", name);
    put_integer(span, "kind", SPAN_INTERNAL);
    put_nanoseconds(span, "startTimeUnixNano", period.start_ms);
    put_nanoseconds(span, "endTimeUnixNano", period.end_ms);
    return span;
}

static void put_error(json_t *span, const char *message)
{
    json_t *status = put_object(span, "status");
    put_integer(status, "code", SPAN_STATUS_ERROR);
    put_text(status, "message", message ?: "");
}

/* The record has how long each phase took, and is written as the last one ends. */
static json_t *run_spans(json_t *resource, json_t *record, const json_t *started)
{
    static const struct pair phases[] = {{"sbx.queue", "queue_ms"},
                                         {"sbx.start", "start_ms"},
                                         {"sbx.program", "run_ms"},
                                         {"sbx.collect", "collect_ms"}};
    const json_t *timings = json_object_get(record, "timings");
    const struct run_ids ids = ids_of(record);
    const int64_t end_ms = record_time(record, "time");
    int64_t at_ms = end_ms;
    for (size_t i = 0; i < LEN(phases); i++)
        at_ms -= MAX(record_number(timings, phases[i].value), 0);
    const int64_t started_ms = started ? record_time(started, "time") : at_ms;

    json_t *spans;
    json_t *doc = new_export(resource, true, &spans);
    json_t *run =
        add_span(spans, &ids, NULL, "sbx.run", (struct period){MIN(at_ms, started_ms), end_ms});
    json_auto_t *flat = attributes_of(record);
    json_object_update_missing(flat, json_object_get(started, "attributes"));
    put_attributes(run, flat);
    if (!record_says(record, "status", "succeeded"))
        put_error(run, doc_text(record, "message") ?: doc_text(record, "reason"));
    for (size_t i = 0; i < LEN(phases); i++) {
        const int64_t ms = record_number(timings, phases[i].value);
        if (ms >= 0)
            add_span(spans, &ids, phases[i].name, phases[i].name,
                     (struct period){at_ms, at_ms + ms});
        at_ms += MAX(ms, 0);
    }
    return doc;
}

static json_t *request_span(json_t *resource, json_t *record)
{
    static const struct pair conventions[] = {{"http.request.method", "method"},
                                              {"http.response.status_code", "status"},
                                              {"server.address", "host"},
                                              {"url.path", "path"},
                                              {"network.peer.address", "address"}};
    const json_t *request = json_object_get(record, "request");
    const struct run_ids ids = ids_of(record);
    const int64_t end_ms = record_time(record, "time");
    const int64_t start_ms = MIN(record_time(record, "began_at") ?: end_ms, end_ms);
    json_t *spans;
    json_t *doc = new_export(resource, true, &spans);
    json_t *span =
        add_span(spans, &ids, doc_text(record, "hash"), doc_text(request, "method") ?: "HTTP",
                 (struct period){start_ms, end_ms});
    put_integer(span, "kind", SPAN_CLIENT);
    json_auto_t *flat = attributes_of(record);
    for (size_t i = 0; i < LEN(conventions); i++)
        flatten(flat, conventions[i].name, json_object_get(request, conventions[i].value));
    put_attributes(span, flat);
    if (record_says(request, "decision", "deny") || doc_text(request, "detail") ||
        record_number(request, "status") >= HTTP_ERRORS_FROM)
        put_error(span, doc_text(request, "detail"));
    return doc;
}

/* `doc` is a record or an alert, and `whose` says which run it belongs to. */
static json_t *log_record(json_t *resource, json_t *doc, const json_t *whose)
{
    const bool is_alert = doc_is(doc, "alert");
    const char *name = doc_text(doc, is_alert ? "alert" : "event");
    json_t *logs;
    json_t *export = new_export(resource, false, &logs);
    json_t *log = append_object(logs);
    AUTO_POOL struct pool pool = {0};
    put_nanoseconds(log, "timeUnixNano", record_time(doc, "time"));
    put_integer(log, "severityNumber", is_alert ? LOG_WARN : LOG_INFO);
    put_text(log, "severityText", is_alert ? "WARN" : "INFO");
    put_text(log, "eventName", pool_printf(&pool, is_alert ? "sbx.alert.%s" : "sbx.%s", name));
    put_text(put_object(log, "body"), "stringValue", doc_text(doc, "message") ?: name);
    json_auto_t *flat = attributes_of(doc);
    flatten(flat, "sbx.event", json_object_get(doc, "event"));
    put_attributes(log, flat);
    if (doc_text(whose, "contract_digest") || record_says(whose, "event", "refusal")) {
        const struct run_ids ids = ids_of(whose);
        put_text(log, "traceId", ids.own.trace_id);
        put_text(log, "spanId", ids.own.span_id);
    }
    return export;
}

/* Arguments, inputs and labels can be large, and so are kept only within a bound. */
static void remember_start(const struct run_history *history, json_t *record)
{
    enum { KEPT_BYTES_MAX = 4096 };
    json_auto_t *flat = attributes_of(record);
    json_t *kept = json_object();
    json_t *attributes = put_object(kept, "attributes");
    size_t bytes = 0;
    const char *key;
    json_t *value;
    json_object_foreach (flat, key, value) {
        const size_t size = strlen(key) + json_dumpb(value, NULL, 0, JSON_ENCODE_ANY);
        if (size <= KEPT_BYTES_MAX / 4 && (bytes += size) <= KEPT_BYTES_MAX)
            put(attributes, key, json_incref(value));
    }
    put_text(kept, "time", doc_text(record, "time"));
    history_set(history->started, record, kept);
}

json_t *otlp_of_record(json_t *resource, const struct run_history *history, json_t *record)
{
    if (record_says(record, "event", "start")) {
        remember_start(history, record);
        return NULL;
    }
    if (record_says(record, "event", "refusal"))
        return run_spans(resource, record, NULL);
    if (record_says(record, "event", "end")) {
        json_t *doc = run_spans(resource, record, history_get(history->started, record));
        history_forget(history->started, record);
        return doc;
    }
    if (record_says(record, "event", "egress"))
        return request_span(resource, record);
    return record_says(record, "cleanup", "complete") ? NULL : log_record(resource, record, record);
}

json_t *otlp_of_alert(json_t *resource, json_t *alert, const json_t *record)
{
    return log_record(resource, alert, record ?: alert);
}
