/* Private to this directory: which of a program's files its entrypoint could load. */
#pragma once

#include "contract/lint/lint.h"
#include "contract/lint/symbol.h"

struct lint_module {
    struct lint_file file;
    const char *path; /* absolute, in the sandbox */
    bool is_input;
    bool is_reached;
    bool is_named; /* the entrypoint, or a script that a constant name leads to */
};

struct imports {
    enum lint_language language; /* the entrypoint's; no other is followed */
    size_t count;
    struct lint_module *modules;    /* in order of path */
    struct lint_module **by_suffix; /* in order of the path read backwards */
    struct lint_module **reached;   /* in the order in which they were reached */
    size_t reached_count;
    size_t taken_count;
    struct arena arena;
    struct symbols followed; /* the names that need no second look */
    struct strings search_path;
    struct strings written; /* patterns of the paths that a shell was seen to write */
    struct strings mocked;  /* by the files that were checked so far */
    struct pool *pool;
    size_t spent;
    bool has_reached_all;
};

/* Reaches the entrypoint. */
void imports_start(struct imports *imports, struct pool *pool, const struct lint_terms *terms,
                   const struct lint_program *program);
void imports_free(struct imports *imports);
/* The next module that was reached, or NULL. */
const struct lint_module *imports_take(struct imports *imports);
/* Reaches what the module that was taken last may mean by `name`. */
void imports_follow(struct imports *imports, struct known_text name);
/* Reaches what `name` may mean in the directories of the search path. */
void imports_follow_search_path(struct imports *imports, const char *name);
/* A script may convert the line ends of another before it runs that. */
void imports_note_write(struct imports *imports, const char *path, bool is_whole);
bool imports_may_rewrite(const struct imports *imports, const struct lint_module *module);
