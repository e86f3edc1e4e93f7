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

/* What to do in place of a notebook's or a shell's command, or NULL if `text` starts with none. */
static const char *command_advice(const char *text)
{
    static const char *const installers[] = {"pip ", "pip3 ",          "conda ",         "mamba ",
                                             "uv ",  "python -m pip ", "python3 -m pip "};
    const size_t sign =
        starts_with(text, "$ ") || starts_with(text, "%%") ? 2 : *text == '!' || *text == '%';
    const char *command = text + sign + (*text == '!' ? strspn(text + sign, " ") : 0);
    if (starts_with(text, "!=") || starts_with(text, "% "))
        return NULL;
    for (size_t i = 0; i < LEN(installers); i++)
        if (starts_with(command, installers[i]) &&
            (sign || starts_with(command + strlen(installers[i]), "install ")))
            return py_rules[RULE_NOTEBOOK].advice;
    if (!sign)
        return NULL;
    if (*text != '%' || starts_with(command, "bash") || starts_with(command, "sh\n"))
        return "send it as a command or a shell script of its own, or do the work in Python";
    if (starts_with(command, "matplotlib"))
        return "take it out, since plt.show() saves each figure as an artifact without it";
    if (starts_with(command, "time"))
        return "take it out, and measure with time.perf_counter()";
    return "there are no magics here, so take it out or write it in plain Python";
}

/* Likewise for a line that has a syntax error at `error`, as in `files = !ls` or `df.head?`. */
static const char *notebook_advice(const char *line, const char *error)
{
    const char *before = error;
    while (before > line && before[-1] == ' ')
        before--;
    const bool is_assigned = before > line && before[-1] == '=' && (*error == '!' || *error == '%');
    const char *advice = command_advice(is_assigned && !command_advice(line) ? error : line);
    const bool asks_for_help = *error == '?' && strchr("\n", error[strspn(error, "? ")]) &&
                               error > line && strcspn(line, " \t") > (size_t)(error - line);
    return !advice && asks_for_help ? "write help(NAME) in its place" : advice;
}

/* Names what was pasted with the code, where that explains the error at `site`. */
static bool report_pasted(struct checker *checker, const struct py_module *module,
                          struct call_site site)
{
    const char *text = buf_text(&module->text);
    const char *error = text + MIN(module->error.offset, module->text.len);
    const char *line = memrchr(text, '\n', (size_t)(error - text));
    line = line ? line + 1 : text;
    line += strspn(line, " \t");
    const uint32_t fence = starts_with(line, "```") ? site.line : fence_line(text);
    if (fence) {
        checker_fence(checker, fence);
        return true;
    }
    const bool is_prompt = starts_with(line, ">>>");
    site.rule = &py_rules[is_prompt ? RULE_PROMPT : RULE_NOTEBOOK];
    site.advice = is_prompt ? NULL : notebook_advice(line, MAX(line, error));
    if (!is_prompt && !site.advice)
        return false;
    checker_block_line(checker, site);
    return true;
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
