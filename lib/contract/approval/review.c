#include "contract/approval/review.h"

#include <string.h>

#include "contract/result/render.h"
#include "core/base/text.h"
#include "core/base/wrap.h"
#include "core/json/yaml.h"

enum { DATA_SHOWN_MAX = 4096 };

struct page {
    struct buf *out;
    size_t unshown_bytes;
};

/* Unicode's default ignorables steer no terminal, but two names that differ by one look alike. */
static bool is_invisible(uint32_t c)
{
    return c == 0xad || c == 0x34f || c == 0x115f || c == 0x1160 || c == 0x17b4 || c == 0x17b5 ||
           (c >= 0x180b && c <= 0x180f) || (c >= 0x200b && c <= 0x200d) ||
           (c >= 0x2060 && c <= 0x206f) || c == 0x3164 || (c >= 0xfe00 && c <= 0xfe0f) ||
           c == 0xfeff || c == 0xffa0 || (c >= 0xfff0 && c <= 0xfffb) ||
           (c >= 0x1bca0 && c <= 0x1bca3) || (c >= 0x1d173 && c <= 0x1d17a) ||
           (c >= 0xe0000 && c <= 0xe0fff);
}

static void add_visible(struct buf *out, struct bytes text)
{
    for (size_t at = 0; at < text.len;) {
        uint32_t c;
        const size_t width = utf8_decode(text.data + at, text.len - at, &c);
        if (width > 0 && is_invisible(c))
            buf_printf(out, c > 0xffff ? "\\U%08x" : "\\u%04x", c);
        else
            text_add_escaped(out, (struct bytes){text.data + at, MAX(width, 1)}, KEEP_LINE_BREAKS);
        at += MAX(width, 1);
    }
}

/* Python ends a comment at a CR, and JavaScript also at U+2028 and U+2029. On the comment's row,
 * the code behind one would pass for a part of the comment. */
static void add_line(struct buf *out, struct bytes line)
{
    for (size_t at = 0; at < line.len;) {
        uint32_t c;
        const size_t decoded = utf8_decode(line.data + at, line.len - at, &c);
        const size_t width = MAX(decoded, 1);
        buf_add(out, line.data + at, width);
        at += width;
        if (at < line.len && (c == '\r' || c == 0x2028 || c == 0x2029))
            buf_add_text(out, "\n      | ");
    }
    buf_add_char(out, '\n');
}

static void add_without_content(struct buf *out, const struct file *file)
{
    buf_add_text(out, file->kind == FILE_LINK ? "== symlink " : "== directory ");
    text_add_quoted(out, bytes_of(file->path));
    if (file->kind == FILE_LINK) {
        buf_add_text(out, " -> ");
        text_add_quoted(out, file->content);
    }
    buf_add_char(out, '\n');
}

static void add_content(struct page *page, const char *role, const struct file *file, size_t most)
{
    if (file->kind != FILE_PLAIN) {
        add_without_content(page->out, file);
        return;
    }
    struct bytes shown = {file->content.data, MIN(file->content.len, most)};
    const size_t unshown = file->content.len - shown.len;
    buf_printf(page->out, "== %s", role);
    text_add_quoted(page->out, bytes_of(file->path));
    buf_printf(page->out, " (%zu bytes%s)\n", file->content.len,
               file->is_executable ? ", executable" : "");
    for (size_t number = 1; shown.len > 0; number++) {
        buf_printf(page->out, "%5zu | ", number);
        add_line(page->out, bytes_take_line(&shown));
    }
    if (unshown > 0)
        buf_printf(page->out, "      %zu bytes are not shown\n", unshown);
    page->unshown_bytes += unshown;
}

/* The entrypoint is last, nearest to the question, and is shown whatever it holds. */
static void add_workspace(struct page *page, const struct request *request)
{
    const struct file *entrypoint = manifest_find(&request->files, request->entrypoint);
    for (size_t i = 0; i < request->inputs.count; i++)
        add_content(page, "input ", &request->inputs.items[i], DATA_SHOWN_MAX);
    if (request->standard_input.len > 0)
        add_content(page, "", &(struct file){"stdin", request->standard_input}, DATA_SHOWN_MAX);
    for (size_t i = 0; i < request->files.count; i++) {
        const struct file *file = &request->files.items[i];
        if (file == entrypoint)
            continue;
        if (memchr(file->content.data, '\0', file->content.len))
            add_content(page, "binary file ", file, 0);
        else
            add_content(page, "file ", file, SIZE_MAX);
    }
    if (entrypoint)
        add_content(page, "entrypoint ", entrypoint, SIZE_MAX);
}

static bool is_empty(const json_t *value)
{
    return json_is_null(value) || ((json_is_array(value) || json_is_object(value)) &&
                                   json_array_size(value) + json_object_size(value) == 0);
}

/* By exclusion, so that a field which a later release adds cannot go unseen. */
static void add_other_fields(struct buf *out, json_t *doc)
{
    static const char *const shown_elsewhere[] = {
        "kind",         "version",    "execution_id", "tenant_id", "subject",      "language",
        "entrypoint",   "files",      "inputs",       "stdin",     "stdin_base64", "effect",
        "risk",         "tier",       "network",      "grants",    "lint",         "waive",
        "capabilities", "expires_at", "defaulted",    "digest",    "signatures",   "approvals",
    };
    json_auto_t *rest = json_object();
    const char *key;
    json_t *value;
    json_object_foreach (doc, key, value)
        if (!is_empty(value) && name_index(shown_elsewhere, LEN(shown_elsewhere), key) < 0)
            put(rest, key, json_incref(value));
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        json_object_del(rest, limit_specs[i].field);
    AUTO_BUF struct buf yaml = {0};
    yaml_add(&yaml, rest);
    buf_add_text(out, "== settings\n");
    /* A label or a variable can be called "risk" too. */
    text_add_indented(out, buf_bytes(&yaml), "        ");
}

static void add_grants(struct buf *out, json_t *grants)
{
    const char *name;
    json_t *rules;
    json_object_foreach (grants, name, rules) {
        if (is_empty(rules))
            continue;
        buf_add_text(out, "  grant         ");
        text_add_escaped(out, bytes_of(name), ESCAPE_LINE_BREAKS);
        buf_add_char(out, ' ');
        doc_add_line(out, rules);
    }
}

static void add_issuer(struct buf *out, const struct gate *gate)
{
    buf_add_text(out, "  issued by     ");
    text_add_escaped(out,
                     bytes_of(gate->issuer ? gate->issuer_path
                                           : doc_text(gate->signatures.items[0].entry, "key")),
                     ESCAPE_LINE_BREAKS);
    buf_add_text(out, gate->issuer ? "\n" : " (UNKNOWN: this policy has no trust.issuers)\n");
}

void review_add(struct buf *out, const struct gate *gate, json_t *doc)
{
    AUTO_BUF struct buf text = {0};
    struct page page = {&text};
    add_workspace(&page, &gate->contract->request);
    add_other_fields(&text, doc);
    buf_add_text(&text, "== authority\n");
    render_document(&text, doc, FORMAT_TEXT);
    add_grants(&text, gate->contract->grants);
    add_issuer(&text, gate);
    buf_printf(&text, "  to run in     %s\n", gate->state_id);
    if (page.unshown_bytes > 0)
        buf_printf(&text, "  NOT SHOWN     %zu bytes of binary files, inputs or stdin\n",
                   page.unshown_bytes);
    add_visible(out, buf_bytes(&text));
}
