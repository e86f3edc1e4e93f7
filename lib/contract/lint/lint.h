/* Static checks. They catch mistakes early and say what to do instead; the sandbox is the boundary.
 * A report lives in the pool, and borrows the paths and sources that it was given. */
#pragma once

#include "contract/lint/checker.h"
#include "contract/lint/report.h"
#include "contract/lint/terms.h"
#include "core/base/shebang.h"
#include "sandbox/workspace/files.h"

/* One file, as if it were the entrypoint. `source` may hold any bytes. */
struct lint_report lint_source(struct pool *pool, const struct lint_terms *terms,
                               enum lint_language language, const char *path, struct bytes source);

struct lint_program {
    enum lint_language language; /* of the entrypoint; with LINT_NONE the report is skipped */
    const char *entrypoint;
    struct files files;
    struct files inputs;        /* data, which is checked only if the program loads it as code */
    struct strings search_path; /* the directories of a shell's PATH, or of NODE_PATH */
    struct strings command;     /* in place of an entrypoint; only line ends are checked */
};

/* Only the entrypoint and what it could load can block. Other files only warn. */
struct lint_report lint_program(struct pool *pool, const struct lint_terms *terms,
                                const struct lint_program *program);

/* By the extension, else by the #! line, for which SHEBANG_MAX bytes of `head` are enough. */
enum lint_language lint_language_of(const struct lint_terms *terms, const char *path,
                                    struct bytes head);

/* That of LINT_NONE reads nothing, and has the rules that all languages have in common. */
extern const struct front_end *const front_ends[LINT_LANGUAGE_COUNT];
