#include "contract/lint/lint.h"

#include <string.h>
#include <strings.h>

#include "contract/lint/imports.h"
#include "contract/lint/internal.h"
#include "core/base/path.h"

const struct front_end *const front_ends[LINT_LANGUAGE_COUNT] = {
    [LINT_NONE] = &common_front_end,
    [LINT_PYTHON] = &python_front_end,
    [LINT_SHELL] = &shell_front_end,
    [LINT_JAVASCRIPT] = &javascript_front_end,
};

enum lint_language lint_language_of(const struct lint_terms *terms, const char *path,
                                    struct bytes head)
{
    const char *extension = strrchr(path_basename(path), '.');
    for (size_t i = terms->extensions.count; extension && i-- > 0;)
        if (strcasecmp(terms->extensions.items[i].text, extension) == 0)
            return terms->extensions.items[i].language;

    /* Any word of the #! line may be the interpreter, as in `busybox sh`. */
    AUTO_POOL struct pool pool = {0};
    const struct strings words = shebang_read(&pool, head).command;
    enum lint_language language = LINT_NONE;
    for (size_t i = 0; language == LINT_NONE && i < words.count; i++)
        language = interpreter_language(words.items[i]);
    return language;
}

struct lint_report lint_source(struct pool *pool, const struct lint_terms *terms,
                               enum lint_language language, const char *path, struct bytes source)
{
    struct lint_report report = {.is_skipped = language == LINT_NONE};
    if (!report.is_skipped)
        checker_run((struct checker){
            pool, terms, &report, {path, source, language}, true, .is_run_as_saved = true});
    report_sort(&report);
    return report;
}

/* The front end does not read their syntax, but they misread line ends as bash does. */
static void include_other_shells(struct imports *imports)
{
    for (size_t i = 0; i < imports->count; i++) {
        struct lint_module *module = &imports->modules[i];
        const struct strings words = shebang_read(imports->pool, module->file.source).command;
        if (words.count > 0 && is_listed("zsh ash mksh", bytes_of(path_basename(words.items[0]))))
            module->file.language = LINT_SHELL;
    }
}

/* What the entrypoint can load comes first. `base` says how each file is checked. */
static void check_program(struct checker base, const struct lint_program *program)
{
    AUTO_POOL struct pool scratch = {0};
    CLEANUP(imports_free) struct imports imports;
    imports_start(&imports, &scratch, base.terms, program);
    if (base.is_saved_as_only)
        include_other_shells(&imports);
    for (const struct lint_module *module; (module = imports_take(&imports));) {
        struct checker checker = base;
        checker.file = module->file;
        checker.can_block = true;
        checker.is_run_as_saved = module->is_named && !imports_may_rewrite(&imports, module);
        checker.imports = &imports;
        checker_run(checker);
    }
    for (size_t i = 0; i < imports.count; i++) {
        const struct lint_module *module = &imports.modules[i];
        base.file = module->file;
        const bool may_have_finding = base.is_saved_as_only ? module->file.language == LINT_SHELL &&
                                                                  file_may_be_misread(&base.file)
                                                            : module->file.language != LINT_NONE;
        if (!module->is_reached && !module->is_input && may_have_finding)
            checker_run(base);
    }
}

/* A command is read as the script that would run it, to learn which of the scripts it starts. */
static void check_command(struct checker base, struct lint_program program)
{
    AUTO_BUF struct buf script = {0};
    for (size_t i = 0; i < program.command.count; i++) {
        buf_add_text(&script, i ? " '" : "'");
        for (const char *c = program.command.items[i]; *c; c++)
            buf_add(&script, *c == '\'' ? "'\\''" : c, *c == '\'' ? strlen("'\\''") : 1);
        buf_add_char(&script, '\'');
    }
    struct files files = {pool_alloc(base.pool, program.files.count + 1, sizeof *files.items)};
    for (size_t i = 0; i < program.files.count; i++)
        files.items[files.count++] = program.files.items[i];
    program.entrypoint = "(the command)";
    files.items[files.count++] = (struct file){program.entrypoint, buf_keep(&script, base.pool)};
    program.files = files;
    program.language = LINT_SHELL;
    base.is_saved_as_only = true;
    check_program(base, &program);
}

struct lint_report lint_program(struct pool *pool, const struct lint_terms *terms,
                                const struct lint_program *program)
{
    struct lint_report report = {.is_skipped = program->language == LINT_NONE};
    const struct checker base = {pool, terms, &report};
    if (!report.is_skipped)
        check_program(base, program);
    else if (program->command.count > 0)
        check_command(base, *program);
    report_sort(&report);
    return report;
}
