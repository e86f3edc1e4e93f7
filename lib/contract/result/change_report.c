#include "contract/result/change_report.h"

#include "core/base/text.h"

static const char *const kind_names[CHANGE_KIND_END] = {"added", "modified", "deleted"};
static const char *const omission_names[OMIT_END] = {
    "ignored", "empty_directory", "special_file", "git",        "hidden",
    "size",    "count",           "depth",        "unreadable", "time"};

static void put_change(json_t *entry, const struct reported_change *change)
{
    put_text(entry, "path", change->path);
    if (!utf8_is_valid(bytes_of(change->path)))
        put_base64(entry, "path_base64", bytes_of(change->path));
    put_text(entry, "change", kind_names[change->kind]);
    if (change->is_quarantined)
        put(entry, "quarantined", json_true());
    if (change->runs_unasked)
        put(entry, "auto_run", json_true());
}

static json_t *put_patch(json_t *doc, const struct change_report *report)
{
    json_t *patch = put_object(doc, "patch");
    put_text(patch, "location", report->location);
    put_text(patch, "quarantine", report->quarantine);
    put(patch, "complete", json_boolean(report->is_complete));
    put(patch, "applied", json_boolean(report->is_applied));
    return patch;
}

void change_report_put(json_t *result, const struct change_report *report)
{
    if (!report)
        return;
    json_t *changes = put_array(result, "changes");
    for (size_t i = 0; i < report->changes.count; i++)
        put_change(append_object(changes), &report->changes.items[i]);
    json_t *patch = put_patch(result, report);
    put_time(patch, "expires_at", report->expires_at_ms);
    json_t *left_out = put_array(patch, "left_out");
    for (size_t i = 0; i < OMIT_END; i++) {
        if (report->omitted[i].count == 0)
            continue;
        json_t *entry = append_object(left_out);
        put_text(entry, "reason", omission_names[i]);
        put_integer(entry, "count", report->omitted[i].count);
        put_strings(entry, "paths", &report->omitted[i].paths);
    }
    put_strings(patch, "notes", &report->notes);
}

void change_report_put_record(json_t *record, const struct change_report *report)
{
    if (report)
        put_integer(put_patch(record, report), "files", (int64_t)report->changes.count);
}
