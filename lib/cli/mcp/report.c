#include "cli/mcp/report.h"

#include <inttypes.h>
#include <string.h>

#include "core/base/base64.h"
#include "core/base/text.h"

/* Models' APIs take an image of 5 MB in base64, and the official clients a line of 10 MiB. */
enum { IMAGE_TEXT_MAX = 5000000, ALL_IMAGES_TEXT_MAX = 8000000, IMAGES_MAX = 8 };
enum { ENTRIES_MAX = 20 }; /* of each list in a result */

struct report {
    struct buf text;
    json_t *images;
    size_t image_text_len;
    bool is_error;
};

bool mcp_has_succeeded(const json_t *result)
{
    return is_same_text(doc_text(result, "status"), status_names[STATUS_SUCCEEDED]);
}

struct bytes mcp_member(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return (struct bytes){json_string_value(value) ?: "", json_string_length(value)};
}

static const char *word(const json_t *object, const char *key)
{
    return mcp_member(object, key).data;
}

static int64_t number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static bool has_reason(const json_t *result, enum reason reason)
{
    return is_same_text(doc_text(result, "reason"), reason_name(reason));
}

static void start_line(struct buf *out)
{
    if (out->len > 0 && out->data[out->len - 1] != '\n')
        buf_add_char(out, '\n');
}

static void add_section(struct buf *out, const char *heading, struct bytes text)
{
    if (text.len == 0)
        return;
    start_line(out);
    buf_add_text(out, heading);
    buf_add(out, text.data, text.len);
}

#define add_note(out, ...) (start_line(out), buf_printf(out, __VA_ARGS__))

static void add_output(struct buf *out, const json_t *result)
{
    const struct bytes errors = mcp_member(result, "stderr");
    const json_t *exception = json_object_get(result, "exception");
    const struct bytes traceback = mcp_member(exception, "traceback");
    add_section(out, "", mcp_member(result, "stdout"));
    add_section(out, "[stderr]\n", errors);
    add_section(out, out->len > 0 ? "[value]\n" : "", mcp_member(result, "value"));
    if (traceback.len > 0 && !memmem(errors.data, errors.len, traceback.data, traceback.len))
        add_section(out, "[exception]\n", traceback);
    else if (traceback.len == 0 && json_is_object(exception))
        add_note(out, "[exception] %s: %s", word(exception, "name"), word(exception, "message"));
    if (json_is_true(json_object_get(result, "truncated")))
        add_note(out, "[truncated] The output was too long, and its middle is missing. Print less, "
                      "or write it to a file and read parts of that.");
}

static void add_rest(struct buf *out, const json_t *list, const char *tag)
{
    if (json_array_size(list) > ENTRIES_MAX)
        add_note(out, "[%s] and %zu more", tag, json_array_size(list) - ENTRIES_MAX);
}

static void add_findings(struct buf *out, const struct mcp_settings *settings,
                         const struct mcp_call *call, const json_t *result)
{
    const json_t *findings = json_object_get(json_object_get(result, "lint"), "findings");
    size_t count = 0;
    size_t i;
    const json_t *finding;
    json_array_foreach (findings, i, finding) {
        if (strings_have(&settings->sample.waive, word(finding, "class")) &&
            !(has_reason(result, REASON_LINT) &&
              strstr(word(result, "message"), word(finding, "message"))))
            continue;
        if (++count > ENTRIES_MAX)
            continue;
        const bool blocks = strcmp(word(finding, "severity"), severity_names[SEVERITY_BLOCK]) == 0;
        add_note(out, "[%s] ", blocks ? "lint" : "lint warning");
        if (call->tool != TOOL_RUN_COMMAND)
            buf_printf(out, "line %" PRId64 ": ", number(finding, "line"));
        buf_printf(out, "%s (%s)", word(finding, "message"), word(finding, "class"));
    }
    if (count > ENTRIES_MAX)
        add_note(out, "[lint] and %zu more", count - ENTRIES_MAX);
}

static void add_ending(struct buf *out, const json_t *result)
{
    if (mcp_has_succeeded(result))
        return;
    if (has_reason(result, REASON_LINT))
        add_note(out, "[rejected] Nothing ran. Change the code so that these findings go away.");
    else if (!has_reason(result, REASON_EXITED))
        add_note(out, "[%s: %s] %s", word(result, "status"), word(result, "reason"),
                 word(result, "message"));
    else if (!json_is_object(json_object_get(result, "exception")))
        add_note(out, "[exit code %" PRId64 "]", number(result, "exit_code"));
    if (is_same_text(doc_text(result, "status"), status_names[STATUS_KILLED]))
        buf_add_text(out, " (Only the operator can raise a limit.)");
}

/* The option of sbx-mcp for a contract's field, or NULL. */
static const char *option_for(const char *field)
{
    static const struct pair options[] = {
        {"capabilities", "capability"},
        {"install", "install"},
        {"artifacts.paths", "artifact"},
        {"artifacts.types", "artifact-type"},
        {"artifacts.max_count", "artifact-count"},
        {"artifacts.max_bytes", "artifact-bytes"},
    };
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        if (strcmp(field, limit_specs[i].field) == 0)
            return limit_specs[i].flag;
    for (size_t i = 0; i < LEN(options); i++)
        if (strcmp(field, options[i].name) == 0)
            return options[i].value;
    return NULL;
}

static void add_denials(struct buf *out, const json_t *denials)
{
    for (size_t i = 0; i < MIN(json_array_size(denials), ENTRIES_MAX); i++) {
        const json_t *denial = json_array_get(denials, i);
        const char *option = option_for(word(denial, "field"));
        add_note(out, "[denied] %s (Only the operator can change this, with %s%s.)",
                 word(denial, "detail"), option ? "sbx-mcp --" : "the setting ",
                 option ?: word(denial, "field"));
    }
    add_rest(out, denials, "denied");
}

static void add_warnings(struct buf *out, const json_t *result)
{
    const json_t *warnings = json_object_get(result, "warnings");
    for (size_t i = 0; i < MIN(json_array_size(warnings), ENTRIES_MAX); i++)
        add_note(out, "[warning] %s", json_string_value(json_array_get(warnings, i)) ?: "");
    add_rest(out, warnings, "warning");
    size_t i;
    const json_t *found;
    json_array_foreach (json_object_get(result, "data_loss"), i, found)
        add_note(out, "[warning] %s held sensitive data (%s); the policy's action is to %s it",
                 word(found, "stream"), word(found, "first_kind"), word(found, "action"));
}

static bool is_exported(const json_t *artifact)
{
    return strcmp(word(artifact, "status"), "exported") == 0;
}

static bool is_image(const json_t *artifact)
{
    static const char *const types[] = {"image/png", "image/jpeg", "image/gif", "image/webp"};
    return name_index(types, LEN(types), word(artifact, "media_type")) >= 0;
}

/* Returns why it is not shown, or NULL. */
static const char *add_image(struct report *report, const json_t *artifact)
{
    json_t *data = json_object_get(artifact, "content_base64");
    const size_t len = json_string_length(data);
    if (number(artifact, "size") / 3 >= IMAGE_TEXT_MAX / 4)
        return "it is too large to show; save a smaller version";
    if (len == 0 || json_array_size(report->images) == IMAGES_MAX ||
        report->image_text_len + len > ALL_IMAGES_TEXT_MAX)
        return "this result has no room to show it; use read_file";
    report->image_text_len += len;
    json_t *image = append_object(report->images);
    put_text(image, "type", "image");
    put(image, "data", json_incref(data));
    put_text(image, "mimeType", word(artifact, "media_type"));
    return NULL;
}

/* The program chose the name. */
static void add_path(struct buf *out, const char *tag, const json_t *artifact)
{
    add_note(out, "[%s] ", tag);
    text_add_quoted(out, mcp_member(artifact, "path"));
}

static void add_file(struct report *report, const json_t *artifact)
{
    struct buf *out = &report->text;
    add_path(out, is_exported(artifact) ? "file" : "withheld", artifact);
    if (!is_exported(artifact)) {
        buf_printf(out, " is in the sandbox, but may not leave it: %s",
                   doc_text(artifact, "detail") ?: word(artifact, "reason"));
        return;
    }
    buf_printf(out, " (%s, %" PRId64 " bytes)", word(artifact, "media_type"),
               number(artifact, "size"));
    const char *excuse = is_image(artifact) ? add_image(report, artifact) : NULL;
    if (excuse)
        buf_printf(out, ": %s", excuse);
}

static void add_files(struct report *report, const json_t *result)
{
    const json_t *artifacts = json_object_get(result, "artifacts");
    for (size_t i = 0; i < MIN(json_array_size(artifacts), ENTRIES_MAX); i++)
        add_file(report, json_array_get(artifacts, i));
    add_rest(&report->text, artifacts, "file");
}

static bool is_continuation(char byte)
{
    return ((uint8_t)byte & 0xc0) == 0x80;
}

/* Whole characters, and whole lines where there are any. */
static void add_page(struct report *report, struct bytes text, int64_t offset, int64_t max)
{
    struct buf *out = &report->text;
    if (offset > 0 && (size_t)offset >= text.len) {
        add_note(out, "[error] offset: the file has only %zu bytes", text.len);
        report->is_error = true;
        return;
    }
    size_t start = (size_t)offset;
    while (start > 0 && is_continuation(text.data[start]))
        start--;
    size_t end = MIN(start + (size_t)max, text.len);
    const char *line_end = end < text.len ? memrchr(text.data + start, '\n', end - start) : NULL;
    if (line_end)
        end = (size_t)(line_end - text.data) + 1;
    while (end < text.len && is_continuation(text.data[end]))
        end++;
    add_section(out, "", (struct bytes){text.data + start, end - start});
    if (text.len == 0)
        add_note(out, "[file] It is empty.");
    if (end < text.len)
        add_note(out, "[truncated] The file has %zu bytes. For the next part, give the offset %zu.",
                 text.len, end);
}

/* `artifact` is NULL if nothing was selected. */
static void add_content(struct report *report, const struct mcp_settings *settings,
                        const struct mcp_call *call, const json_t *artifact)
{
    AUTO_BUF struct buf content = {0};
    struct buf *out = &report->text;
    if (!artifact) {
        add_note(out, "[error] There is no file %s in /workspace, or it is a directory.",
                 call->path);
    } else if (strcmp(word(artifact, "reason"), "max_bytes") == 0) {
        add_path(out, "error", artifact);
        buf_printf(out, " has %" PRId64 " bytes, too many for read_file. Read a part with code.",
                   number(artifact, "size"));
    } else if (!is_exported(artifact) || is_image(artifact)) {
        add_file(report, artifact);
        report->is_error = json_array_size(report->images) == 0;
        return;
    } else if (base64_decode(mcp_member(artifact, "content_base64"), &content) &&
               (int64_t)content.len == number(artifact, "size") &&
               is_utf8_text((struct bytes){buf_text(&content), content.len})) {
        add_page(report, (struct bytes){buf_text(&content), content.len}, call->offset,
                 mcp_settings_text_max(settings));
        return;
    } else {
        add_path(out, "error", artifact);
        buf_printf(out,
                   " (%s, %" PRId64 " bytes) is neither UTF-8 text nor a PNG, JPEG, GIF or WebP "
                   "image. Open it with code.",
                   word(artifact, "media_type"), number(artifact, "size"));
    }
    report->is_error = true;
}

static json_t *tool_result(struct bytes text, bool is_error)
{
    json_t *result = json_object();
    json_t *block = append_object(put_array(result, "content"));
    put_text(block, "type", "text");
    put(block, "text", text_value(text));
    put(result, "isError", json_boolean(is_error));
    return result;
}

json_t *mcp_report_text(const char *text, bool is_error)
{
    return tool_result(bytes_of(text), is_error);
}

/* For the application. Not structuredContent, which some clients show a model in place of the text
 * and the images. */
static void put_facts(json_t *facts, const json_t *result)
{
    static const char *const keys[] = {"execution_id", "status", "reason", "exit_code", "session"};
    for (size_t i = 0; i < LEN(keys); i++)
        put(facts, keys[i], json_incref(json_object_get(result, keys[i])));
    json_t *artifacts = put_array(facts, "artifacts");
    size_t i;
    json_t *artifact;
    json_array_foreach (json_object_get(result, "artifacts"), i, artifact) {
        json_t *copy = json_copy(artifact);
        json_object_del(copy, "content_base64");
        json_array_append_new(artifacts, copy);
    }
}

json_t *mcp_report(const struct mcp_settings *settings, const struct mcp_call *call,
                   const json_t *result, const char *notice)
{
    json_auto_t *images = json_array();
    struct report report = {.images = images, .is_error = !mcp_has_succeeded(result)};
    struct buf *out = &report.text;
    const json_t *first_file = json_array_get(json_object_get(result, "artifacts"), 0);
    const bool reads_file = call->tool == TOOL_READ_FILE && !report.is_error;
    if (reads_file)
        add_content(&report, settings, call, first_file);
    else if (call->tool == TOOL_WRITE_FILE && !report.is_error)
        buf_printf(out, "Wrote %zu bytes to %s.", call->text.len, call->path);
    else
        add_output(out, result);
    add_ending(out, result);
    add_findings(out, settings, call, result);
    if (!reads_file) {
        add_files(&report, result);
        add_warnings(out, result);
    }
    if (!reads_file || (first_file && strcmp(word(first_file, "reason"), "max_bytes") != 0))
        add_denials(out, json_object_get(result, "denials"));
    if (notice)
        add_note(out, "[session] %s", notice);
    if (out->len == 0)
        buf_add_text(out, "[no output]");

    json_t *answer = tool_result(buf_bytes(out), report.is_error);
    buf_free(out);
    json_array_extend(json_object_get(answer, "content"), images);
    put_facts(put_object(put_object(answer, "_meta"), "sbx/result"), result);
    return answer;
}
