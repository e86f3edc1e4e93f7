/* Private to this folder: which of a program's files its entrypoint could load. */
#pragma once

#include "lint/checker.h"
#include "lint/lint.h"

struct module {
    const struct file *file;
    const char *place; /* its path in the sandbox */
    enum lint_language language;
    bool is_input;
    bool is_reached;
};

struct imports {
    enum lint_language language; /* the entrypoint's; no other is followed */
    size_t count;
    struct module *modules; /* in order of place */
    size_t *by_tail;        /* positions, in order of the place read backwards */
    size_t *reached;        /* positions, in the order in which they were reached */
    size_t reached_count;
    size_t taken_count;
    void *followed; /* a tsearch(3) tree of the names that need no second look */
    size_t effort;
    bool has_reached_all;
};

/* Reaches the entrypoint. */
void imports_start(struct imports *imports, struct pool *pool, const struct lint_terms *terms,
                   const struct lint_program *program);
void imports_free(struct imports *imports);
/* The next module that was reached, or NULL. */
const struct module *imports_take(struct imports *imports);
/* Reaches what the module that was taken last may mean by `name`. */
void imports_follow(struct imports *imports, struct known_text name);

/* For imports_follow. */

/* Whether `key` comes for the first time, and there is effort left to follow it. */
bool imports_is_new(struct imports *imports, const char *key);
struct module *imports_find(struct imports *imports, const char *place);
bool imports_has_beneath(struct imports *imports, const char *folder);
/* Takes NULL, and ignores what is not code in the entrypoint's language. */
void imports_reach(struct imports *imports, struct module *module);
void imports_reach_beneath(struct imports *imports, const char *folder);
void imports_reach_all(struct imports *imports);
/* Each module whose place ends in `tail`, in turn. Start `position` at 0. */
struct module *imports_next_ending(struct imports *imports, const char *tail, size_t *position);
