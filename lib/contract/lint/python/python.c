/* The front end for Python. syntax/ turns a file into an AST, analysis/ interprets that abstractly,
 * and models/ says what each known library function does with the values that reach it. */
#include <fnmatch.h>
#include <string.h>

#include "contract/lint/python/analysis/analysis.h"
#include "core/base/text.h"

/* The line of a fence that follows prose, or 0. After a triple quote it may be in a string. */
static uint32_t fence_line(const char *text)
{
    const char *fence = strstr(text, "\n```");
    const size_t len = fence ? (size_t)(fence - text) + 1 : 0;
    if (!fence || memmem(text, len, "\"\"\"", 3) || memmem(text, len, "'''", 3))
        return 0;
    struct py_position position = FIRST_POSITION;
    py_seek(&position, text, (uint32_t)len);
    return position.line;
}

/* Names what was pasted with the code, where that explains the error at `site`. */
static bool report_pasted(struct checker *checker, const struct py_module *module,
                          struct call_site site)
{
    static const struct {
        const char *start;
        enum rule_id rule;
    } lines[] = {
        {"!", RULE_NOTEBOOK},
        {"%", RULE_NOTEBOOK},
        {"pip install ", RULE_NOTEBOOK},
        {"pip3 install ", RULE_NOTEBOOK},
        {"$ ", RULE_NOTEBOOK},
        {">>>", RULE_PROMPT},
    };
    const char *text = buf_text(&module->text);
    const char *line = memrchr(text, '\n', MIN(module->error.offset, module->text.len));
    line = line ? line + 1 : text;
    line += strspn(line, " \t");
    const uint32_t fence = starts_with(line, "```") ? site.line : fence_line(text);
    if (fence) {
        checker_fence(checker, fence);
        return true;
    }
    for (size_t i = 0; i < LEN(lines); i++) {
        if (starts_with(line, lines[i].start) && !starts_with(line, "!=") &&
            !starts_with(line, "% ")) {
            site.rule = &py_rules[lines[i].rule];
            checker_block_line(checker, site);
            return true;
        }
    }
    return false;
}

static void report_error(struct checker *checker, const char *path, const struct py_module *module)
{
    struct py_position position = FIRST_POSITION;
    py_seek(&position, buf_text(&module->text), module->error.offset);
    struct call_site site = {&py_rules[module->error.rule], position.line, position.column,
                             module->error.what};
    const bool is_syntax = module->error.rule == RULE_SYNTAX;
    if (is_syntax && report_pasted(checker, module, site))
        return;
    if (is_syntax && fnmatch("*.py*", path, FNM_CASEFOLD) != 0 && !starts_with(path, "/dev/") &&
        !starts_with(buf_text(&module->text), "#!"))
        site.rule = &py_rules[RULE_OTHER_LANGUAGE];
    checker_block(checker, site);
}

static void check(struct checker *checker, const char *path, struct bytes source)
{
    CLEANUP(py_module_free) struct py_module module = {0};
    if (py_parse(source, &module))
        py_analyse(checker, path, &module);
    else
        report_error(checker, path, &module);
}

const struct front_end python_front_end = {{py_rules, RULE_COUNT}, check};
