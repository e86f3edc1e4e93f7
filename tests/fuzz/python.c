/* The Python front end: any bytes as a program. */
#include "contract/lint/lint.h"
#include "fuzzer.h"

static const char *hosts[] = {"api.allowed.test"};
static const char *methods[] = {"GET"};
static const char *paths[] = {"/*"};
static const char *forbidden[] = {"json.loads"};
static struct lint_grant grant = {
    {hosts, LEN(hosts)}, {methods, LEN(methods)}, {paths, LEN(paths)}};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    const struct lint_terms terms = {{&grant, 1}, .forbidden_calls = {forbidden, len % 2}};
    AUTO_POOL struct pool pool = {0};
    struct lint_report report =
        lint_source(&pool, &terms, LINT_PYTHON, "main.py", (struct bytes){(const char *)data, len});
    for (size_t i = 0; i < report.findings.count; i++) {
        const struct lint_finding *finding = &report.findings.items[i];
        if (finding->line > len + 1 || finding->column > len + 1)
            abort();
    }
    return 0;
}
