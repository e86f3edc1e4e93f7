#include "contract/lint/print.h"

#include <inttypes.h>
#include <string.h>

#include "contract/lint/excerpt.h"
#include "core/base/text.h"
#include "core/base/tool_name.h"

static void add_value(struct buf *out, const json_t *value)
{
    doc_add_line(out, value);
    buf_resize(out, out->len - 1);
}

static void put_rule(json_t *descriptor, const struct rule *rule)
{
    put_text(descriptor, "id", rule->id);
    put_text(put_object(descriptor, "shortDescription"), "text", rule->problem);
    put_text(put_object(descriptor, "help"), "text", rule->advice);
    json_t *tags = put_array(put_object(descriptor, "properties"), "tags");
    json_array_append_new(tags, json_string(class_names[rule->class]));
}

/* Only SARIF has a head. Its one log is written in pieces, with commas between the results. */
void printer_begin(const struct printer *printer, struct buf *out)
{
    if (printer->format != FORMAT_SARIF)
        return;
    json_auto_t *driver = json_object();
    put_text(driver, "name", tool_name());
    put_text(driver, "version", SBX_VERSION);
    json_t *descriptors = put_array(driver, "rules");
    for (enum lint_language language = 0; language < LINT_LANGUAGE_COUNT; language++) {
        const struct rules rules = front_ends[language]->rules;
        for (size_t i = 0; i < rules.count; i++)
            put_rule(append_object(descriptors), &rules.items[i]);
    }
    buf_add_text(out, "{\"$schema\":\"https://json.schemastore.org/sarif-2.1.0.json\","
                      "\"version\":\"2.1.0\",\"runs\":[{\"tool\":{\"driver\":");
    add_value(out, driver);
    buf_add_text(out, "},\"columnKind\":\"unicodeCodePoints\",\"results\":[");
}

/* In a message, brackets make links and braces make placeholders. A backslash before a bracket
 * would undo its escape. */
static void put_message(json_t *result, const char *message)
{
    AUTO_BUF struct buf text = {0};
    for (const char *c = message; *c; c++) {
        const char next = c[strspn(c, "\\")];
        if (next == '[' || next == ']')
            buf_add_char(&text, '\\');
        else if (*c == '{' || *c == '}')
            buf_add_char(&text, *c);
        buf_add_char(&text, *c);
    }
    put_text(put_object(result, "message"), "text", buf_text(&text));
}

static void add_sarif(struct buf *out, const struct lint_finding *finding, bool is_waived)
{
    json_auto_t *result = json_object();
    put_text(result, "ruleId", finding->rule->id);
    /* Not every reader knows suppressions, so only what blocks is an error. */
    put_text(result, "level",
             finding->severity == SEVERITY_BLOCK && !is_waived ? "error" : "warning");
    put_message(result, finding->message);
    json_t *location =
        put_object(append_object(put_array(result, "locations")), "physicalLocation");
    AUTO_BUF struct buf uri = {0};
    buf_add_text(&uri, *finding->file.path == '/' ? "file://" : "");
    percent_encode_except(finding->file.path, "/", &uri);
    put_text(put_object(location, "artifactLocation"), "uri", buf_text(&uri));
    json_t *region = put_object(location, "region");
    put_integer(region, "startLine", finding->line);
    put_integer(region, "startColumn", finding->column);
    json_t *suppressions = put_array(result, "suppressions");
    if (is_waived)
        put_text(append_object(suppressions), "kind", "external");
    add_value(out, result);
}

static void add_text(struct buf *out, const struct lint_finding *finding, bool is_waived)
{
    text_add_escaped(out, bytes_of(finding->file.path), ESCAPE_LINE_BREAKS);
    buf_printf(out, ":%" PRIu32 ":%" PRIu32 ": %s: %s [%s, %s]\n", finding->line, finding->column,
               is_waived ? "waived" : severity_names[finding->severity], finding->message,
               class_names[finding->rule->class], finding->rule->id);
}

/* A workflow command ends at a line break, and a property at any of `separators`. */
static void add_github_text(struct buf *out, const char *text, const char *separators)
{
    AUTO_BUF struct buf encoded = {0};
    for (const char *c = text; *c; c++) {
        if (strchr("%\r\n", *c) || strchr(separators, *c))
            buf_printf(&encoded, "%%%02X", (unsigned)*c);
        else
            buf_add_char(&encoded, *c);
    }
    text_add_escaped(out, buf_bytes(&encoded), ESCAPE_LINE_BREAKS);
}

static void add_github(struct buf *out, const struct lint_finding *finding, bool blocks)
{
    buf_printf(out, "::%s file=", blocks ? "error" : "warning");
    add_github_text(out, finding->file.path, ":,");
    buf_printf(out, ",line=%" PRIu32 ",col=%" PRIu32 ",title=%s (%s)::", finding->line,
               finding->column, class_names[finding->rule->class], finding->rule->id);
    add_github_text(out, finding->message, "");
    buf_add_char(out, '\n');
}

void printer_add(struct printer *printer, struct buf *out, const struct lint_report *report,
                 const struct strings *waived)
{
    CLEANUP(excerpts_free) struct excerpts excerpts = {0};
    for (size_t i = 0; i < report->findings.count; i++) {
        const struct lint_finding *finding = &report->findings.items[i];
        const bool blocks = finding_blocks(finding, waived);
        const bool is_waived = !blocks && finding->severity == SEVERITY_BLOCK;
        if (printer->format == FORMAT_SARIF) {
            buf_add_text(out, printer->findings > 0 ? "," : "");
            add_sarif(out, finding, is_waived);
        } else if (printer->format == FORMAT_GITHUB) {
            add_github(out, finding, blocks);
        } else if (printer->format == FORMAT_TEXT) {
            if (i == 0 || finding->file.path != finding[-1].file.path)
                excerpts_open(&excerpts, &finding->file);
            add_text(out, finding, is_waived);
            excerpts_add(&excerpts, out, finding->line, finding->column);
        }
        printer->findings++;
        printer->blocking += blocks;
    }
    if (report->is_truncated && printer->format == FORMAT_TEXT)
        buf_printf(out, "-- more were found; only %d of each class and severity are shown\n",
                   FINDINGS_OF_A_KIND_MAX);
    printer->checked += !report->is_skipped;
    printer->skipped += report->is_skipped;
}

void printer_end(const struct printer *printer, struct buf *out, bool is_complete)
{
    if (printer->format == FORMAT_SARIF)
        buf_printf(out, "],\"invocations\":[{\"executionSuccessful\":%s}]}]}\n",
                   is_complete ? "true" : "false");
    if (printer->format != FORMAT_TEXT || (!is_complete && printer->checked == 0))
        return;
    buf_printf(out, "-- %zu checked, %zu skipped; findings: %zu, of which blocking: %zu\n",
               printer->checked, printer->skipped, printer->findings, printer->blocking);
}

static void add_rule(struct buf *out, const struct rule *rule, enum lint_language language,
                     enum format format)
{
    if (format == FORMAT_TEXT) {
        buf_printf(out, "%-34s %-15s %s; %s\n", rule->id, class_names[rule->class], rule->problem,
                   rule->advice);
        return;
    }
    json_auto_t *doc = doc_new("rule");
    put_text(doc, "id", rule->id);
    put_text(doc, "class", class_names[rule->class]);
    put_text(doc, "language", language == LINT_NONE ? NULL : lint_language_names[language]);
    put_text(doc, "problem", rule->problem);
    put_text(doc, "advice", rule->advice);
    doc_add_line(out, doc);
}

void print_rules(struct buf *out, enum format format)
{
    for (enum lint_language language = 0; language < LINT_LANGUAGE_COUNT; language++) {
        const struct rules rules = front_ends[language]->rules;
        for (size_t i = 0; i < rules.count; i++)
            add_rule(out, &rules.items[i], language, format);
    }
}
