#include "contract/lint/sarif.h"

#include <ctype.h>
#include <string.h>

#include "contract/lint/lint.h"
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

void sarif_begin(struct buf *out)
{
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

static void put_uri(json_t *object, const char *path)
{
    AUTO_BUF struct buf uri = {0};
    buf_add_text(&uri, *path == '/' ? "file://" : "");
    for (const unsigned char *c = (const unsigned char *)path; *c; c++)
        buf_printf(&uri, isalnum(*c) || strchr("/-._~", *c) ? "%c" : "%%%02X", *c);
    put_text(object, "uri", buf_text(&uri));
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

void sarif_add_result(struct buf *out, const struct lint_finding *finding, bool is_waived)
{
    json_auto_t *result = json_object();
    put_text(result, "ruleId", finding->rule->id);
    /* Not every reader knows suppressions, so only what blocks is an error. */
    put_text(result, "level",
             finding->severity == SEVERITY_BLOCK && !is_waived ? "error" : "warning");
    put_message(result, finding->message);
    json_t *location =
        put_object(append_object(put_array(result, "locations")), "physicalLocation");
    put_uri(put_object(location, "artifactLocation"), finding->file.path);
    json_t *region = put_object(location, "region");
    put_integer(region, "startLine", finding->line);
    put_integer(region, "startColumn", finding->column);
    json_t *suppressions = put_array(result, "suppressions");
    if (is_waived)
        put_text(append_object(suppressions), "kind", "external");
    add_value(out, result);
}

void sarif_end(struct buf *out, bool is_complete)
{
    buf_printf(out, "],\"invocations\":[{\"executionSuccessful\":%s}]}]}\n",
               is_complete ? "true" : "false");
}
