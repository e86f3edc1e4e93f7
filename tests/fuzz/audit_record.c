/* A line of the audit log, through all that sbx-audit makes of it. */
#include <string.h>

#include "core/base/wrap.h"
#include "documents.h"
#include "ops/audit/alerts.h"
#include "ops/audit/metrics.h"
#include "ops/audit/view.h"
#include "state/audit_reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    AUTO_POOL struct pool pool = {0};
    AUTO_BUF struct buf text = {0};
    const struct bytes line = {(const char *)data, len};
    json_auto_t *record = audit_record_parse(line);
    require(!audit_line_is_unfinished(line) || !record, "no record passes for a crash");
    if (!record)
        return 0;
    view_add_row(&text, record, true);
    view_add_step(&text, record);

    struct metrics *metrics = metrics_new(&pool);
    metrics_count(metrics, record);
    metrics_add(&text, metrics, &(struct run_entries){0}, 0);

    json_auto_t *pending = json_object();
    json_auto_t *alerts = alerts_of_record(pending, record);
    json_auto_t *overdue = alerts_overdue(pending, DOC_INTEGER_MAX);
    json_array_extend(alerts, overdue);
    for (size_t i = 0; i < json_array_size(alerts); i++)
        view_add_row(&text, json_array_get(alerts, i), false);
    AUTO_BUF struct buf rows = {0};
    text_add_wrapped(&rows, buf_bytes(&text), 1 + len % 100);
    require(rows.len >= text.len, "wrapping drops nothing");
    require(strlen(text.data) == text.len && !strpbrk(text.data, "\x1b\r\b"), "text stays text");
    return 0;
}
