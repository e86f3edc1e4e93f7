#include "contract/result/render.h"

#include <string.h>

#include "contract/policy/limits.h"
#include "core/base/text.h"
#include "core/json/yaml.h"

static void add_value(struct buf *out, const json_t *value, enum line_breaks breaks)
{
    struct bytes text = {json_string_value(value), json_string_length(value)};
    text_add_escaped(out, text, breaks);
}

static void add_member(struct buf *out, const char *before, const json_t *object, const char *key)
{
    if (!doc_text(object, key))
        return;
    buf_add_text(out, before);
    add_value(out, json_object_get(object, key), ESCAPE_LINE_BREAKS);
}

/* For what a user chose, which could otherwise pass for text of ours. */
static void add_quoted(struct buf *out, const char *before, const json_t *value)
{
    if (!json_is_string(value))
        return;
    buf_add_text(out, before);
    text_add_quoted(out, (struct bytes){json_string_value(value), json_string_length(value)});
}

static void add_words(struct buf *out, const char *before, const json_t *object, const char *key)
{
    const json_t *words = json_object_get(object, key);
    if (json_array_size(words) > 0)
        buf_add_text(out, before);
    for (size_t i = 0; i < json_array_size(words); i++)
        add_quoted(out, " ", json_array_get(words, i));
}

static void add_number(struct buf *out, const char *before, const json_t *object, const char *key,
                       const char *unit)
{
    const json_t *value = json_object_get(object, key);
    if (json_is_integer(value))
        buf_printf(out, "%s%" JSON_INTEGER_FORMAT "%s", before, json_integer_value(value), unit);
}

static void add_stream(struct buf *out, const json_t *result, const char *key, const char *heading)
{
    const json_t *text = json_object_get(result, key);
    if (json_string_length(text) == 0)
        return;
    buf_add_text(out, heading);
    add_value(out, text, KEEP_LINE_BREAKS);
    if (!ends_with(buf_text(out), "\n"))
        buf_add_char(out, '\n');
}

static void add_usage(struct buf *out, const json_t *result)
{
    const json_t *usage = json_object_get(result, "usage");
    const json_t *memory = json_object_get(usage, "memory_peak_bytes");
    add_number(out, ", ran ", json_object_get(result, "timings"), "run_ms", "ms");
    add_number(out, ", CPU ", usage, "cpu_ms", "ms");
    if (json_is_integer(memory))
        buf_printf(out, ", memory %s", size_format_rounded(json_integer_value(memory)).text);
}

static void add_findings(struct buf *out, const json_t *doc)
{
    const json_t *findings = json_object_get(json_object_get(doc, "lint"), "findings");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        add_quoted(out, "\n    ", json_object_get(finding, "path"));
        add_number(out, ":", finding, "line", "");
        add_member(out, ": ", finding, "severity");
        add_member(out, " ", finding, "class");
        add_member(out, ": ", finding, "message");
    }
}

static void add_artifacts(struct buf *out, const json_t *artifacts)
{
    for (size_t i = 0; i < json_array_size(artifacts); i++) {
        const json_t *artifact = json_array_get(artifacts, i);
        add_member(out, "\n   ", artifact, "status");
        if (doc_text(artifact, "reason") && doc_text(artifact, "location"))
            add_quoted(out, ": ", json_object_get(artifact, "path"));
        add_quoted(out, ": ",
                   json_object_get(artifact, doc_text(artifact, "location") ? "location" : "path"));
        add_member(out, ": ", artifact, "detail");
    }
}

/* The verdict comes last, where the program's output cannot scroll it away or imitate it. */
static void add_result(struct buf *out, const json_t *result)
{
    add_stream(out, result, "stdout", "");
    add_stream(out, result, "stderr", "-- stderr\n");
    add_stream(out, result, "value",
               json_string_length(json_object_get(result, "stderr")) > 0 ? "-- value\n" : "");
    add_member(out, "-- ", result, "status");
    add_member(out, " (", result, "reason");
    /* The message of a lint refusal repeats one of the findings. */
    if (is_same_text(doc_text(result, "reason"), "lint") &&
        json_array_size(json_object_get(json_object_get(result, "lint"), "findings")) > 0)
        buf_add_text(out, "):");
    else
        add_member(out, "): ", result, "message");
    add_findings(out, result);
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(result, "denials"), i, item) {
        add_member(out, "\n   denied: ", item, "detail");
        add_member(out, "; see ", item, "field");
    }
    json_array_foreach (json_object_get(result, "warnings"), i, item) {
        buf_add_text(out, "\n   warning: ");
        add_value(out, item, ESCAPE_LINE_BREAKS);
    }
    json_array_foreach (json_object_get(result, "data_loss"), i, item) {
        add_member(out, "\n   sensitive data in ", item, "stream");
        add_member(out, ": ", item, "first_kind");
    }
    add_artifacts(out, json_object_get(result, "artifacts"));
    json_array_foreach (json_object_get(json_object_get(result, "patch"), "notes"), i, item) {
        buf_add_text(out, "\n   ");
        add_value(out, item, ESCAPE_LINE_BREAKS);
    }
    const json_t *session = json_object_get(result, "session");
    add_member(out, "\n   session ", session, "name");
    if (session)
        buf_add_text(out,
                     json_is_true(json_object_get(session, "saved")) ? ": saved" : ": not saved");
    add_member(out, ", variables ", session, "variables");
    if (doc_text(result, "execution_id")) {
        add_member(out, "\n   ", result, "execution_id");
        add_usage(out, result);
    }
    const char *cleanup = doc_text(result, "cleanup");
    if (cleanup && strcmp(cleanup, "complete") != 0)
        add_member(out, "\n   clean-up is ", result, "cleanup");
    buf_add_char(out, '\n');
}

static void add_limits(struct buf *out, const json_t *contract)
{
    buf_add_text(out, "\n  limits       ");
    for (size_t i = 0; i < LIMIT_COUNT; i++) {
        const struct limit_spec *spec = &limit_specs[i];
        int64_t value = json_integer_value(json_object_get(contract, spec->field));
        if (i == LIMIT_OPEN_FILES)
            buf_add_text(out, "\n               ");
        if (value)
            buf_printf(out, " --%s %s", spec->flag, quantity_format(value, spec->range.unit).text);
    }
    if (json_is_true(json_object_get(contract, "truncate_output")))
        buf_add_text(out, " --truncate-output");
    const json_t *placement = json_object_get(contract, "placement");
    if (placement)
        buf_add_text(out, "\n  placement    ");
    add_member(out, " --arch ", placement, "arch");
    add_number(out, " --gpus ", placement, "gpus", "");
}

static size_t count_files(const json_t *entries)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(entries); i++)
        count += !is_same_text(doc_text(json_array_get(entries, i), "type"), "directory");
    return count;
}

static void add_contract(struct buf *out, const json_t *contract)
{
    add_member(out, "contract ", contract, "execution_id");
    add_member(out, " for tenant ", contract, "tenant_id");
    add_quoted(out, ", asked by ", json_object_get(contract, "subject"));
    add_member(out, "\n  runs          ", contract, "language");
    add_quoted(out, " ", json_object_get(contract, "entrypoint"));
    add_words(out, "", contract, "command");
    add_words(out, "", contract, "args");
    const size_t files = count_files(json_object_get(contract, "files"));
    const size_t inputs = count_files(json_object_get(contract, "inputs"));
    buf_printf(out, "\n  workspace     %zu file%s, %zu input%s", files, files == 1 ? "" : "s",
               inputs, inputs == 1 ? "" : "s");
    add_member(out, "\n  risk          ", contract, "risk");
    add_member(out, ", effect ", contract, "effect");
    add_member(out, ", tier ", contract, "tier");
    add_member(out, ", network ", contract, "network");
    add_words(out, "\n  capabilities ", contract, "capabilities");
    add_words(out, "\n  install      ", contract, "install");
    add_quoted(out, "\n  session       ", json_object_get(contract, "session"));
    if (json_is_true(json_object_get(contract, "live")))
        buf_add_text(out, ", live");
    add_quoted(out, "\n  from session  ", json_object_get(contract, "from_session"));
    add_words(out, "\n  artifacts    ", json_object_get(contract, "artifacts"), "paths");
    add_limits(out, contract);
    add_member(out, "\n  lint          ", json_object_get(contract, "lint"), "verdict");
    add_words(out, ", waived:", contract, "waive");
    add_findings(out, contract);
    add_member(out, "\n  expires       ", contract, "expires_at");
    add_member(out, "\n  digest        ", contract, "digest");
    buf_add_char(out, '\n');
}

void render_document(struct buf *out, json_t *doc, enum format format)
{
    if (format == FORMAT_JSON)
        doc_add_line(out, doc);
    else if (doc_is(doc, "contract"))
        add_contract(out, doc);
    else if (doc_is(doc, "List"))
        yaml_add_documents(out, json_object_get(doc, "items"));
    else
        add_result(out, doc);
}

/* There can be a thousand files past the count, all with the same cause and fix. */
enum { PAST_COUNT_NAMED_MAX = 20 };

static const char *note_of_file(struct pool *pool, const json_t *artifact)
{
    const char *location = doc_text(artifact, "location");
    return pool_printf(pool, "%.300s was %s%s%s: %s", doc_text(artifact, "path"),
                       doc_text(artifact, "status"), location ? " as " : " and not kept",
                       location ? location : "",
                       doc_text(artifact, "detail") ?: doc_text(artifact, "reason"));
}

/* One that starts "3 files were" only sums up what the files' own lines say. */
static bool sums_up_files(const char *detail)
{
    const size_t digits = strspn(detail, "0123456789");
    return digits > 0 && starts_with(detail + digits, " file");
}

struct strings artifact_notes(struct pool *pool, const json_t *result)
{
    struct strings notes = {0};
    size_t past_count = 0;
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(result, "artifacts"), i, item) {
        const char *reason = doc_text(item, "reason");
        if (reason && (strcmp(reason, "max_count") != 0 || ++past_count <= PAST_COUNT_NAMED_MAX))
            strings_add(pool, &notes, note_of_file(pool, item));
    }
    if (past_count > PAST_COUNT_NAMED_MAX)
        strings_add(pool, &notes,
                    pool_printf(pool,
                                "%zu more are past the count; the result lists them, and the "
                                "state directory's provenance/ those that were kept",
                                past_count - PAST_COUNT_NAMED_MAX));
    json_array_foreach (json_object_get(result, "denials"), i, item)
        if (is_same_text(doc_text(item, "limit"), "artifacts") &&
            !sums_up_files(doc_text(item, "detail")))
            strings_add(
                pool, &notes,
                pool_printf(pool, "%s (%s)", doc_text(item, "detail"), doc_text(item, "field")));
    json_array_foreach (json_object_get(json_object_get(result, "patch"), "notes"), i, item)
        strings_add(pool, &notes, json_string_value(item));
    return notes;
}
