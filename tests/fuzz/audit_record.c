/* A line of the audit log, through all that sbx-audit makes of it. */
#include <string.h>

#include "core/base/wrap.h"
#include "documents.h"
#include "ops/audit/alerts.h"
#include "ops/audit/metrics.h"
#include "ops/audit/otlp.h"
#include "ops/audit/view.h"
#include "state/audit_reader.h"

static void require_same(const struct tape_value *scanned, json_t *parsed)
{
    const int64_t number = json_integer_value(parsed);
    const bool is_number = json_is_integer(parsed) && number >= 0 && number <= DOC_INTEGER_MAX;
    require(parsed && scanned->number == (is_number ? number : -1) &&
                !scanned->string.data == !json_is_string(parsed) &&
                bytes_equal(scanned->string,
                            (struct bytes){json_string_value(parsed), json_string_length(parsed)}),
            "a value on the tape is the one that jansson reads");
    size_t count = 0;
    for (const struct tape_value *child = NULL; (child = tape_next(scanned, child)); count++)
        require_same(child, child->key.data ? json_object_get(parsed, child->key.data)
                                            : json_array_get(parsed, count));
    require(count == json_object_size(parsed) + json_array_size(parsed), "the tape has all values");
}

static void add_metrics(struct pool *pool, struct buf *text, const json_t *record,
                        const struct tape_value *scanned)
{
    struct metrics *metrics = metrics_new(pool, record);
    metrics_count(metrics, scanned);
    metrics_set_gauges(metrics, &(struct run_entries){0}, 0);
    json_decref(metrics_save(metrics));
    for (size_t i = 0; metrics_add(metrics, i, "/state", text, text);)
        i++;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    AUTO_POOL struct pool pool = {0};
    AUTO_BUF struct buf text = {0};
    CLEANUP(tape_free) struct tape tape = {0};
    const struct bytes line = {(const char *)data, len};
    json_auto_t *parsed = doc_parse(line, 1, &(struct error){0});
    const struct tape_value *scanned = tape_parse(&tape, line);
    require(!scanned == (!json_is_object(parsed) || memchr(data, 0, len)),
            "the tape takes what jansson takes");
    if (scanned)
        require_same(scanned, parsed);

    const struct bytes end = {line.data + len - MIN(len, 3), MIN(len, 3)};
    require(len == 0 || tape_search(line, end) == memmem(data, len, end.data, end.len),
            "the search finds what memmem finds");

    json_auto_t *record = audit_record_parse(line);
    require(!audit_record_scan(&tape, line) == !record, "both find the same records");
    require(!audit_line_is_unfinished(line) || !record, "no record passes for a crash");
    if (!record)
        return 0;
    view_add_heading(&text, record);
    view_add_row(&text, record);
    view_add_step(&text, record);
    add_metrics(&pool, &text, record, audit_record_scan(&tape, line));

    const struct run_history history = run_history_new(&pool, NULL);
    json_t *resource = otlp_resource(&pool, "/state", "state_0");
    json_decref(otlp_of_record(resource, &history, record));
    json_auto_t *alerts = alerts_of_record(&history, record);
    json_auto_t *overdue = alerts_overdue(&history, DOC_INTEGER_MAX);
    json_array_extend(alerts, overdue);
    for (size_t i = 0; i < json_array_size(alerts); i++) {
        view_add_row(&text, json_array_get(alerts, i));
        json_decref(otlp_of_alert(resource, json_array_get(alerts, i), record));
    }
    AUTO_BUF struct buf rows = {0};
    text_add_wrapped(&rows, buf_bytes(&text), 1 + len % 100);
    require(rows.len >= text.len, "wrapping drops nothing");
    require(strlen(text.data) == text.len && !strpbrk(text.data, "\x1b\r\b"), "text stays text");
    return 0;
}
