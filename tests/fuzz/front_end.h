/* What the fuzzers of the shell and JavaScript front ends check of any bytes. */
#pragma once

#include "contract/lint/lint.h"
#include "fuzzer.h"

static inline void fuzz_front_end(enum lint_language language, const uint8_t *data, size_t len)
{
    static const char *forbidden[] = {"sudo", "process.exit"};
    static const struct lint_terms terms = {.forbidden_calls = {forbidden, LEN(forbidden)}};
    AUTO_POOL struct pool pool = {0};
    struct lint_report report =
        lint_source(&pool, &terms, language, "src/main", (struct bytes){(const char *)data, len});
    /* Every finding stands within the source. */
    for (size_t i = 0; i < report.findings.count; i++)
        if (report.findings.items[i].line + report.findings.items[i].column > len + 2)
            abort();
}
