/* Runs a front end on one file, and turns what it reports into findings. */
#include <ctype.h>
#include <string.h>

#include "contract/lint/cursor.h"
#include "contract/lint/imports.h"
#include "contract/lint/internal.h"
#include "contract/lint/target.h"
#include "core/base/text.h"

enum { RULE_SECRET, RULE_FORBIDDEN_CALL, RULE_FORBIDDEN_MODULE, RULE_SAVING, RULE_FENCE };

static const struct rule rules[] = {
    [RULE_SECRET] = {"secret.credential", CLASS_SECRET, "is written into the source",
                     "take it out, and ask for a capability that carries the credential"},
    [RULE_FORBIDDEN_CALL] = {"policy.forbidden-call", CLASS_DYNAMIC_CODE,
                             "is a call that the policy forbids", "do without it"},
    [RULE_FORBIDDEN_MODULE] = {"policy.forbidden-module", CLASS_DYNAMIC_IMPORT,
                               "is a module that the policy forbids", "do without it"},
    [RULE_SAVING] = {"file.saved-as", CLASS_SYNTAX, "is misread by the interpreter",
                     "save the file as UTF-8 without a byte order mark, with LF line ends"},
    [RULE_FENCE] = {"file.markdown-fence", CLASS_SYNTAX, "is a Markdown fence, not code",
                    "send only what stands between the fences"},
};

const struct front_end common_front_end = {.rules = {rules, LEN(rules)}};

/* Each follows the name of the target. */
static const char *const target_problems[TARGET_STATUS_COUNT] = {
    [TARGET_UNKNOWN] = "cannot be worked out, so the sandbox will decide",
    [TARGET_NOT_WRITABLE] = "is outside the writable places",
    [TARGET_READ_ONLY_INPUT] = "is a read-only input",
    [TARGET_HOST_NOT_GRANTED] = "is not a granted host",
    [TARGET_METHOD_NOT_GRANTED] = "is not a granted method",
    [TARGET_PATH_NOT_GRANTED] = "is granted, but not for this path",
    [TARGET_NOT_HTTP] = "is out of reach, since only HTTP can leave the sandbox",
    [TARGET_AMBIGUOUS] = "has a backslash in its host, which clients read in different ways",
};

enum { QUOTE_MAX = 120 };

static void add_quote(struct buf *out, struct bytes text)
{
    text_add_escaped(out, (struct bytes){text.data, MIN(text.len, QUOTE_MAX)}, ESCAPE_LINE_BREAKS);
    if (text.len > QUOTE_MAX)
        buf_add_text(out, "...");
}

static void add_finding(struct checker *checker, struct call_site site, enum severity severity,
                        enum target_status status, struct bytes target)
{
    if (checker->is_saved_as_only && site.rule != &rules[RULE_SAVING])
        return;
    if (!checker->can_block)
        severity = SEVERITY_WARN;
    if (report_is_full(checker->report, site.rule->class, severity))
        return;
    AUTO_BUF struct buf message = {0};
    if (site.what && *site.what) {
        add_quote(&message, bytes_of(site.what));
        buf_add_char(&message, ' ');
    }
    buf_add_text(&message, site.rule->problem);
    if (status != TARGET_ALLOWED) {
        bool is_named = status != TARGET_UNKNOWN && target.len > 0 && !checker->holds_secret &&
                        !secret_first_kind(checker->terms->secrets, target);
        buf_add_text(&message, ": ");
        add_quote(&message, is_named ? target : bytes_of("the target"));
        buf_printf(&message, " %s", target_problems[status]);
    }
    buf_printf(&message, "; %s", site.warn_reason ?: site.advice ?: site.rule->advice);
    report_add(checker->pool, checker->report,
               (struct lint_finding){site.rule, severity, checker->file, MAX(site.line, 1),
                                     MAX(site.column, 1), buf_text(&message)});
}

static enum severity severity_of(const struct checker *checker, struct call_site site,
                                 enum severity usual)
{
    enum severity chosen = checker->terms->severities[site.rule->class];
    return chosen ? chosen : site.warn_reason ? SEVERITY_WARN : usual;
}

/* Adds a finding of this severity, whatever the policy says of its class. */
static void add_plain(struct checker *checker, struct call_site site, enum severity severity)
{
    add_finding(checker, site, severity, TARGET_ALLOWED, (struct bytes){0});
}

void checker_block(struct checker *checker, struct call_site site)
{
    add_plain(checker, site, severity_of(checker, site, SEVERITY_BLOCK));
}

void checker_warn(struct checker *checker, struct call_site site)
{
    add_plain(checker, site, severity_of(checker, site, SEVERITY_WARN));
}

static void add_judged(struct checker *checker, struct call_site site, enum target_status status,
                       const struct buf *name)
{
    enum severity usual = status == TARGET_UNKNOWN ? SEVERITY_WARN : SEVERITY_BLOCK;
    if (status != TARGET_ALLOWED)
        add_finding(checker, site, severity_of(checker, site, usual), status, buf_bytes(name));
}

void checker_write(struct checker *checker, struct call_site site, struct known_text path)
{
    AUTO_BUF struct buf name = {0};
    add_judged(checker, site, judge_write(checker->terms, path, &name), &name);
    const bool may_change_content =
        site.what && !is_listed("chmod chown chgrp touch rm", bytes_of(site.what));
    if (checker->imports && name.len > 0 && may_change_content)
        imports_note_write(checker->imports, buf_text(&name), path.is_whole);
}

void checker_request(struct checker *checker, struct call_site site, struct known_text url,
                     const char *method)
{
    AUTO_BUF struct buf name = {0};
    add_judged(checker, site, judge_request(checker->terms, url, method, &name), &name);
}

void checker_http_host(struct checker *checker, struct call_site site, struct known_text host,
                       int port)
{
    AUTO_BUF struct buf name = {0};
    add_judged(checker, site, judge_http_host(checker->terms, host, port, &name), &name);
}

void checker_connect(struct checker *checker, struct call_site site, struct known_text host)
{
    AUTO_BUF struct buf name = {0};
    add_judged(checker, site, judge_connect(host, &name), &name);
}

/* A name forbids what is beneath it too. The operator asked for this very finding, so it blocks
 * whatever the severity of its class. */
static void check_forbidden(struct checker *checker, struct call_site site,
                            const struct strings *names, const struct rule *rule)
{
    for (size_t i = 0; site.what && i < names->count; i++) {
        const char *name = names->items[i];
        if (starts_with(site.what, name) && strchr("./", site.what[strlen(name)])) {
            add_plain(checker, (struct call_site){rule, site.line, site.column, name},
                      SEVERITY_BLOCK);
            return;
        }
    }
}

bool checker_forbids_calls(const struct checker *checker)
{
    return checker->terms->forbidden_calls.count > 0;
}

void checker_call(struct checker *checker, struct call_site site)
{
    check_forbidden(checker, site, &checker->terms->forbidden_calls, &rules[RULE_FORBIDDEN_CALL]);
}

void checker_module(struct checker *checker, struct call_site site)
{
    check_forbidden(checker, site, &checker->terms->forbidden_modules,
                    &rules[RULE_FORBIDDEN_MODULE]);
}

void checker_depends_on(struct checker *checker, struct known_text name)
{
    if (checker->imports)
        imports_follow(checker->imports, name);
}

void checker_mocks(struct checker *checker, const char *name)
{
    enum { MOCKED_MAX = 32 };
    struct imports *imports = checker->imports;
    if (imports && imports->mocked.count < MOCKED_MAX && !strings_have(&imports->mocked, name))
        strings_add(imports->pool, &imports->mocked, pool_strdup(imports->pool, name));
}

struct strings checker_mocked_elsewhere(const struct checker *checker)
{
    return checker->imports ? checker->imports->mocked : (struct strings){0};
}

void checker_runs(struct checker *checker, const char *name)
{
    if (checker->imports)
        imports_follow_search_path(checker->imports, name);
}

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
    checker_block_line(checker, (struct call_site){&rules[RULE_FENCE], line, 1});
}

void checker_stray_cr(struct checker *checker, struct call_site site)
{
    checker->stray_cr = site;
    checker->stray_cr.rule = &rules[RULE_SAVING];
}

static void check_secrets(struct checker *checker)
{
    struct cursor cursor = cursor_start(checker->file.source, checker->file.language);
    struct secret_search search = {checker->file.secrets, checker->file.source};
    for (struct secret secret; secret_search_next(&search, &secret);) {
        while (cursor.offset < secret.offset)
            cursor_step(&cursor);
        checker->holds_secret = true;
        checker_warn(checker, (struct call_site){&rules[RULE_SECRET], cursor.line, cursor.column,
                                                 secret.kind});
    }
}

/* Such a script may well succeed, with other files or none, so no waiver and no policy lets it. */
static void report_stray_cr(struct checker *checker)
{
    const struct call_site site = checker->stray_cr;
    if (!checker->is_run_as_saved) {
        add_plain(checker, site, SEVERITY_WARN);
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
    const struct call_site start = {&rules[RULE_SAVING], 1, 1, bad_encoding(&checker.file)};
    if (start.what && (*syntax_errors > errors_before || has_utf16_bom(checker.file.source)))
        checker_block(&checker, start);
    else if (start.what)
        checker_warn(&checker, start);
    if (checker.stray_cr.line && !is_same_text(start.what, "UTF-16"))
        report_stray_cr(&checker);
}
