#include "ops/audit/view.h"

#include <inttypes.h>
#include <string.h>

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/base/wrap.h"
#include "state/audit_reader.h"

enum { COLUMNS_MAX = 8, KEY_WIDTH = 16 };

struct column {
    const char *heading;
    const char *key; /* NULL: a summary of the record */
    int width;
};

static const struct {
    const char *kind;
    struct column columns[COLUMNS_MAX];
} tables[] = {
    {"record",
     {{"TIME", "time", 24},
      {"EVENT", "event", 10},
      {"TENANT", "tenant_id", 12},
      {"EXECUTION", "execution_id", 35},
      {"DETAIL"}}},
    {"alert",
     {{"TIME", "time", 24},
      {"ALERT", "alert", 19},
      {"TENANT", "tenant_id", 12},
      {"EXECUTION", "execution_id", 31},
      {"MESSAGE", "message"}}},
    {"active",
     {{"SINCE", "time", 24},
      {"STATE", "state", 9},
      {"TENANT", "tenant_id", 12},
      {"EXECUTION", "execution_id", 35},
      {"RISK", "risk", 8},
      {"TOOL", "tool", 7},
      {"PID", "pid"}}},
    {"session",
     {{"EXPIRES", "expires_at", 24},
      {"STATE", "state", 9},
      {"TENANT", "tenant_id", 12},
      {"STEPS", "steps", 5},
      {"BYTES", "size", 10},
      {"LANGUAGE", "language", 10},
      {"NAME", "name"}}},
};

static void add_value(struct buf *out, const json_t *value)
{
    AUTO_BUF struct buf line = {0};
    if (json_is_string(value)) {
        text_add_quoted(out, (struct bytes){json_string_value(value), json_string_length(value)});
    } else if (value && !json_is_null(value)) {
        doc_add_line(&line, value);
        text_add_escaped(out, (struct bytes){line.data, line.len - 1}, ESCAPE_LINE_BREAKS);
    } else {
        buf_add_char(out, '-');
    }
}

static void add_summary(struct buf *out, const json_t *record)
{
    static const struct pair telling[] = {
        {NULL, "status"},        {NULL, "reason"},      {NULL, "risk"},
        {NULL, "language"},      {NULL, "cleanup"},     {"approval", "approver"},
        {"request", "decision"}, {"request", "method"}, {"request", "host"},
        {"lease", "credential"}, {"cluster", "reason"}, {NULL, "action"},
        {NULL, "outcome"},       {NULL, "path"},        {NULL, "session"},
        {NULL, "state"},         {NULL, "pod"},         {NULL, "sandbox"},
        {NULL, "archive"},
    };
    const json_t *ok = json_object_get(record, "ok");
    const size_t start = out->len;
    if (json_is_boolean(ok))
        buf_add_text(out, json_is_true(ok) ? "ok" : "failed");
    if (json_is_false(json_object_get(record, "allowed")))
        buf_add_text(out, "refused");
    for (size_t i = 0; i < LEN(telling); i++) {
        const json_t *object = telling[i].name ? json_object_get(record, telling[i].name) : record;
        if (!doc_text(object, telling[i].value))
            continue;
        buf_add_text(out, out->len > start ? " " : "");
        add_value(out, json_object_get(object, telling[i].value));
    }
    if (doc_text(record, "user")) {
        buf_add_text(out, out->len > start ? ", by " : "by ");
        add_value(out, json_object_get(record, "user"));
    }
    buf_add_text(out, out->len > start ? "" : "-");
}

/* With a NULL `doc`, the heading. */
static void add_cells(struct buf *out, const struct column *column, const json_t *doc)
{
    for (; column->heading; column++) {
        const size_t start = out->len;
        if (!doc)
            buf_add_text(out, column->heading);
        else if (column->key)
            add_value(out, json_object_get(doc, column->key));
        else
            add_summary(out, doc);
        if (column->width)
            buf_printf(out, "%*s  ", MAX(column->width - (int)(out->len - start), 0), "");
    }
}

/* The row of `shown`, or with NULL the heading, in the table for `doc`. */
static void add_line(struct buf *out, const json_t *doc, const json_t *shown)
{
    static const struct column place[] = {{"STATE-DIR", "state_dir", 32}, {0}};
    size_t table = LEN(tables) - 1;
    while (table > 0 && !doc_is(doc, tables[table].kind))
        table--;
    if (doc_text(doc, "state_dir"))
        add_cells(out, place, shown);
    add_cells(out, tables[table].columns, shown);
    buf_add_char(out, '\n');
}

void view_add_row(struct buf *out, const json_t *doc)
{
    add_line(out, doc, doc);
}

void view_add_heading(struct buf *out, const json_t *doc)
{
    add_line(out, doc, NULL);
}

static bool says_nothing(const json_t *value)
{
    return json_is_null(value) || json_is_false(value) ||
           (json_is_array(value) && json_array_size(value) == 0);
}

static void add_member(struct buf *out, const char *key, const json_t *value)
{
    const int64_t number = json_integer_value(value);
    text_add_quoted(out, bytes_of(key));
    buf_add_char(out, ' ');
    if (number > 0 && ends_with(key, "_bytes"))
        buf_add_text(out, size_format_rounded(number).text);
    else
        add_value(out, value);
}

static void add_field(struct buf *out, const char *name, json_t *value)
{
    buf_add_text(out, "    ");
    text_add_escaped(out, bytes_of(name), ESCAPE_LINE_BREAKS);
    buf_printf(out, "%*s", MAX(KEY_WIDTH - (int)strlen(name), 1), "");
    const size_t start = out->len;
    const char *key;
    json_t *member;
    json_object_foreach (value, key, member) {
        if (says_nothing(member) || strcmp(key, "signature") == 0)
            continue;
        buf_add_text(out, out->len > start ? ", " : "");
        add_member(out, key, member);
    }
    if (out->len == start)
        add_value(out, json_is_object(value) ? NULL : value);
    buf_add_char(out, '\n');
}

void view_add_step(struct buf *out, json_t *record)
{
    static const char *const left_out[] = {"kind", "version", "event", "tool",        "time",
                                           "seq",  "prev",    "hash",  "execution_id"};
    static const char *const whose[] = {"tenant_id", "subject", "trace_id", "traceparent",
                                        "contract_digest"};
    const bool may_be_first = record_says(record, "event", "start") ||
                              record_says(record, "event", "approval") ||
                              record_says(record, "event", "refusal");
    const bool shows_policy = may_be_first || record_says(record, "event", "end");
    add_value(out, json_object_get(record, "time"));
    buf_add_text(out, "  ");
    add_value(out, json_object_get(record, "event"));
    buf_add_text(out, ", by ");
    add_value(out, json_object_get(record, "tool"));
    buf_add_char(out, '\n');
    const char *key;
    json_t *value;
    json_object_foreach (record, key, value)
        if ((!says_nothing(value) || strcmp(key, "allowed") == 0) &&
            (shows_policy || strcmp(key, "runner_policy") != 0) &&
            name_index(left_out, LEN(left_out), key) < 0 &&
            (may_be_first || name_index(whose, LEN(whose), key) < 0))
            add_field(out, key, value);
}

static void add_place(struct buf *out, const json_t *doc)
{
    if (!doc_text(doc, "state_dir"))
        return;
    add_value(out, json_object_get(doc, "state_dir"));
    buf_add_text(out, ":\n");
}

void view_add_pruned(struct buf *out, const json_t *pruned)
{
    add_place(out, pruned);
    buf_printf(out, "moved %" PRId64 " records to ", record_number(pruned, "records"));
    add_value(out, json_object_get(pruned, "archive"));
    if (doc_text(pruned, "held_by")) {
        buf_add_text(out, "; the rest stays until this run is cleaned up: ");
        add_value(out, json_object_get(pruned, "held_by"));
    }
    buf_add_char(out, '\n');
}

void view_add_verification(struct buf *out, const json_t *verification)
{
    add_place(out, verification);
    size_t i;
    const json_t *problem;
    json_array_foreach (json_object_get(verification, "problems"), i, problem)
        buf_printf(out, "%s:%" PRId64 ": %s: %s\n", doc_text(problem, "file"),
                   record_number(problem, "line"), doc_text(problem, "problem"),
                   doc_text(problem, "message"));
    if (record_number(verification, "problems_omitted") > 0)
        buf_printf(out, "and %" PRId64 " more\n", record_number(verification, "problems_omitted"));
    const json_t *crash;
    json_array_foreach (json_object_get(verification, "crashes"), i, crash)
        buf_printf(out, "%s:%" PRId64 ": crash: a write was cut short; the chain is whole\n",
                   doc_text(crash, "file"), record_number(crash, "line"));
    if (record_number(verification, "crashes_omitted") > 0)
        buf_printf(out, "and %" PRId64 " more\n", record_number(verification, "crashes_omitted"));
    if (record_number(verification, "pruned") > 0)
        buf_printf(out, "the records up to %" PRId64 " are in an archive\n",
                   record_number(verification, "pruned"));
    if (record_number(verification, "pruned_problems") > 0)
        buf_printf(out, "%" PRId64 " problems among them were accepted\n",
                   record_number(verification, "pruned_problems"));
    buf_printf(out, "%s: %" PRId64 " records, head %s\n",
               json_is_true(json_object_get(verification, "ok")) ? "intact" : "DAMAGED",
               record_number(verification, "records"), doc_text(verification, "head"));
}

void view_add_output(struct buf *out, const json_t *output)
{
    static const char *const streams[] = {"stdout", "stderr"};
    for (size_t i = 0; i < LEN(streams); i++) {
        const json_t *text = json_object_get(output, streams[i]);
        if (json_string_length(text) == 0)
            continue;
        buf_printf(out, "-- %s of ", streams[i]);
        add_value(out, json_object_get(output, "execution_id"));
        buf_add_char(out, '\n');
        AUTO_BUF struct buf shown = {0};
        text_add_escaped(&shown, (struct bytes){json_string_value(text), json_string_length(text)},
                         KEEP_LINE_BREAKS);
        text_add_indented(out, buf_bytes(&shown), "      | ");
    }
}
