#include "lint/lint.h"

#include "lint/check.h"
#include "lint/imports.h"

struct lint_report lint_source(struct pool *pool, const struct lint_terms *terms,
                               enum lint_language language, const char *path, struct bytes source)
{
    struct lint_report report = {.is_skipped = language == LINT_NONE};
    if (!report.is_skipped)
        checker_run((struct checker){pool, terms, &report, {path, source, language}, true});
    report_sort(&report);
    return report;
}

static struct lint_file file_of(const struct module *module)
{
    return (struct lint_file){module->file->path, module->file->content, module->language};
}

struct lint_report lint_program(struct pool *pool, const struct lint_terms *terms,
                                const struct lint_program *program)
{
    struct lint_report report = {.is_skipped = program->language == LINT_NONE};
    if (report.is_skipped)
        return report;
    AUTO_POOL struct pool scratch = {0};
    CLEANUP(imports_free) struct imports imports;
    imports_start(&imports, &scratch, terms, program);
    for (const struct module *module; (module = imports_take(&imports));)
        checker_run((struct checker){pool, terms, &report, file_of(module), true, &imports});
    for (size_t i = 0; i < imports.count; i++) {
        const struct module *module = &imports.modules[i];
        if (!module->is_reached && !module->is_input && module->language != LINT_NONE)
            checker_run((struct checker){pool, terms, &report, file_of(module), false});
    }
    report_sort(&report);
    return report;
}
