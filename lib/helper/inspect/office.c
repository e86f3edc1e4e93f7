/* What makes an office document reach out when it is opened: in its XML parts, a tag at a time. */
#include <ctype.h>
#include <string.h>

#include "core/base/text.h"
#include "helper/inspect/examine.h"

enum { TAG_BYTES_MAX = 32 * 1024 }; /* with the text after it; a formula has at most 8192 */

struct part {
    struct buf tag;
    struct buf instruction; /* of a field in Word, which may come in several runs */
};

static bool is_named(const char *tag, const char *name)
{
    const size_t len = strcspn(tag, " \t\r\n/>");
    const char *colon = memchr(tag, ':', len);
    const char *own = colon ? colon + 1 : tag;
    return *own == *name && (size_t)(tag + len - own) == strlen(name) && starts_with(own, name);
}

/* The attribute's value without its quotes, or "". */
static const char *attribute(struct pool *pool, const char *tag, const char *name)
{
    for (const char *at = tag; (at = strstr(at, name)); at++) {
        const char *quote = at + strlen(name);
        quote += strspn(quote, " \t\r\n=");
        if (at > tag && (isspace((uint8_t)at[-1]) || at[-1] == ':') &&
            (*quote == '"' || *quote == '\''))
            return pool_strndup(pool, quote + 1,
                                (size_t)(strchrnul(quote + 1, *quote) - quote - 1));
    }
    return "";
}

static bool calls(const char *formula, const char *function)
{
    for (const char *at = formula; (at = strcasestr(at, function)); at++)
        if ((at == formula || !isalnum((uint8_t)at[-1])) && at[strlen(function)] == '(')
            return true;
    return false;
}

/* Outside strings and the names of sheets, a bar can only name another program. */
static bool starts_program(const char *formula)
{
    int quote = 0;
    for (const char *at = formula; *at; at++) {
        const int c = starts_with(at, "&quot;") ? '"' : starts_with(at, "&apos;") ? '\'' : *at;
        if (c == '"' || c == '\'')
            quote = !quote ? c : c == quote ? 0 : quote;
        if (!quote && c == '|')
            return true;
    }
    return false;
}

static const char *fault_of_formula(const char *formula)
{
    static const char *const functions[] = {
        "WEBSERVICE", "IMAGE",     "DDE",        "RTD",        "CALL",       "EXEC",
        "REGISTER",   "IMPORTXML", "IMPORTHTML", "IMPORTDATA", "IMPORTFEED", "IMPORTRANGE"};
    bool reaches_out = starts_program(formula);
    for (size_t i = 0; i < LEN(functions); i++)
        reaches_out |= calls(formula, functions[i]);
    return reaches_out ? "a formula that fetches or runs something" : NULL;
}

static const char *fault_of_field(const char *instruction)
{
    static const char *const fields[] = {"DDE", "INCLUDETEXT", "INCLUDEPICTURE"};
    instruction += strspn(instruction, " \t\r\n");
    for (size_t i = 0; i < LEN(fields); i++)
        if (strncasecmp(instruction, fields[i], strlen(fields[i])) == 0)
            return "a field that fetches or runs something";
    return NULL;
}

/* A hyperlink waits for a click, and a local path names only where the document came from. */
static const char *fault_of_relationship(const char *tag)
{
    AUTO_POOL struct pool pool = {0};
    const char *target = attribute(&pool, tag, "Target");
    if (starts_with(target, "file:///"))
        target += strlen("file:///");
    const bool is_remote = strstr(target, "//") || strstr(target, "\\\\") || strstr(target, "&#");
    return is_remote && !ends_with(attribute(&pool, tag, "Type"), "/hyperlink")
               ? "a link that loads from another host"
               : NULL;
}

static const char *take_tag(struct part *part)
{
    const char *tag = buf_text(&part->tag);
    const char *text = strchrnul(tag, '>');
    text += *text != '\0';
    if (is_named(tag, "f") || is_named(tag, "definedName"))
        return fault_of_formula(text);
    if (is_named(tag, "Relationship"))
        return fault_of_relationship(tag);
    if (is_named(tag, "ddeLink") || is_named(tag, "oleLink") || is_named(tag, "dde-source") ||
        is_named(tag, "dde-connection-decl"))
        return "a link to another program";
    if (is_named(tag, "fldChar"))
        buf_resize(&part->instruction, 0);
    if (is_named(tag, "instrText") && part->instruction.len < TAG_BYTES_MAX) {
        buf_add_text(&part->instruction, text);
        return fault_of_field(buf_text(&part->instruction));
    }
    AUTO_POOL struct pool pool = {0};
    if (is_named(tag, "fldSimple"))
        return fault_of_field(attribute(&pool, tag, "instr"));
    return is_named(tag, "table-cell") ? fault_of_formula(attribute(&pool, tag, "formula")) : NULL;
}

void check_office_part(const struct inspected_file *file)
{
    if (!file->is_in_document || !file_starts_as_markup(file))
        return;
    AUTO_FREE char *room = must_malloc(CHUNK_BYTES);
    struct part part = {0};
    const char *fault = NULL;
    struct bytes chunk;
    for (int64_t at = 0; !fault && (chunk = chunk_read_text(file, at, room)).len > 0;
         at += CHUNK_BYTES)
        for (const char *from = room, *end = room + chunk.len; !fault && from < end;) {
            const char *next = memchr(from, '<', (size_t)(end - from));
            buf_add(&part.tag, from,
                    MIN((size_t)((next ? next : end) - from), TAG_BYTES_MAX - part.tag.len));
            if (!next)
                break;
            fault = take_tag(&part);
            buf_resize(&part.tag, 0);
            from = next + 1;
        }
    if (fault)
        file_note(file, HAZARD_ACTIVE, "holds %s", fault);
    buf_free(&part.tag);
    buf_free(&part.instruction);
}
