/* Checks one file: for secrets, for how it was saved or pasted, then with its front end. */
#include <ctype.h>
#include <string.h>

#include "contract/lint/cursor.h"
#include "contract/lint/internal.h"
#include "core/base/text.h"

static bool has_utf16_bom(struct bytes source)
{
    return bytes_start_with(source, bytes_of("\xff\xfe")) ||
           bytes_start_with(source, bytes_of("\xfe\xff"));
}

/* Every other byte of ASCII in UTF-16 is NUL. A shell drops those, and runs what is left. */
static bool has_alternating_nuls(struct bytes source)
{
    enum { SAMPLE = 8 };
    const size_t len = MIN(source.len, SAMPLE);
    const size_t nul = len > 0 ? strnlen(source.data, len) : 0;
    return nul + 2 < len && source.data[nul + 1] && !source.data[nul + 2];
}

/* What the interpreter would misread, or NULL. */
static const char *bad_encoding(const struct lint_file *file)
{
    const struct bytes source = file->source;
    if (has_utf16_bom(source) || has_alternating_nuls(source))
        return "UTF-16";
    const bool has_bom = utf8_without_bom(source).len < source.len;
    return file->language == LINT_SHELL && has_bom ? "a byte order mark" : NULL;
}

bool file_may_be_misread(const struct lint_file *file)
{
    return file->source.len > 0 &&
           (memchr(file->source.data, '\r', file->source.len) || bad_encoding(file));
}

/* The line on which a Markdown fence opens the file, or 0. To a shell and to JavaScript a fence is
 * valid syntax, with a meaning that nobody intends. */
static uint32_t opening_fence(const struct lint_file *file)
{
    const struct bytes source = file->source;
    struct cursor cursor = cursor_start(source, file->language);
    while (cursor.offset < source.len && isspace((unsigned char)source.data[cursor.offset]))
        cursor_step(&cursor);
    const struct bytes rest = {source.data + cursor.offset, source.len - cursor.offset};
    return bytes_start_with(rest, bytes_of("```")) ? cursor.line : 0;
}

void checker_block_line(struct checker *checker, struct call_site site)
{
    struct cursor cursor = cursor_start(checker->file.source, checker->file.language);
    while (cursor.line < site.line && cursor_step(&cursor))
        continue;
    AUTO_BUF struct buf line = {0};
    const size_t start = cursor.offset;
    while (!cursor_ends_line(&cursor) && cursor.offset - start < QUOTE_MAX)
        cursor_step(&cursor);
    buf_add(&line, cursor.source.data + start, cursor.offset - start);
    const char *text = buf_text(&line) + strspn(buf_text(&line), " \t");
    site.what = checker->holds_secret ? "this line" : pool_printf(checker->pool, "\"%s\"", text);
    checker_block(checker, site);
}

void checker_fence(struct checker *checker, uint32_t line)
{
    checker_block_line(checker, (struct call_site){&common_rules[RULE_FENCE], line, 1});
}

void checker_stray_cr(struct checker *checker, struct call_site site)
{
    checker->stray_cr = site;
    checker->stray_cr.rule = &common_rules[RULE_SAVING];
}

static void check_secrets(struct checker *checker)
{
    struct cursor cursor = cursor_start(checker->file.source, checker->file.language);
    struct secret_search search = {checker->file.secrets, checker->file.source};
    for (struct secret secret; secret_search_next(&search, &secret);) {
        while (cursor.offset < secret.offset)
            cursor_step(&cursor);
        checker->holds_secret = true;
        checker_warn(checker, (struct call_site){&common_rules[RULE_SECRET], cursor.line,
                                                 cursor.column, secret.kind});
    }
}

/* Such a script may well succeed, with other files or none, so no waiver and no policy lets it. */
static void report_stray_cr(struct checker *checker)
{
    const struct call_site site = checker->stray_cr;
    if (!checker->is_run_as_saved) {
        checker_add(checker, site, SEVERITY_WARN);
        return;
    }
    const char *message = pool_printf(checker->pool, "%s %s; %s, since no waiver lifts this",
                                      site.what, site.rule->problem, site.rule->advice);
    report_add(checker->pool, checker->report,
               (struct lint_finding){site.rule, SEVERITY_BLOCK, checker->file, site.line,
                                     site.column, message, .is_unwaivable = true});
}

void checker_run(struct checker checker)
{
    checker.file.secrets = checker.terms->secrets;
    if (!checker.is_saved_as_only)
        check_secrets(&checker);
    const uint32_t fence = opening_fence(&checker.file);
    if (fence) {
        checker_fence(&checker, fence);
        return;
    }
    const size_t *syntax_errors = &checker.report->counts[CLASS_SYNTAX][SEVERITY_BLOCK];
    const size_t errors_before = *syntax_errors;
    front_ends[checker.file.language]->check(&checker, checker.file.path, checker.file.source);

    /* As the likely cause of a syntax error it comes first. A script may run in spite of it. */
    const struct call_site start = {&common_rules[RULE_SAVING], 1, 1, bad_encoding(&checker.file)};
    if (start.what && (*syntax_errors > errors_before || has_utf16_bom(checker.file.source)))
        checker_block(&checker, start);
    else if (start.what)
        checker_warn(&checker, start);
    if (checker.stray_cr.line && !is_same_text(start.what, "UTF-16"))
        report_stray_cr(&checker);
}
