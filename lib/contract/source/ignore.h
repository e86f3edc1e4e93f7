/* Patterns in the syntax of gitignore(5). */
#pragma once

#include "core/base/buf.h"

struct ignore_rule {
    const char *glob;
    size_t head_len;  /* how much of its start is plain text */
    const char *tail; /* the plain text at its end */
    bool is_negated;
    bool is_anchored;
    bool needs_dir;
};

struct ignore_rules {
    struct ignore_rule *items;
    size_t count;
    size_t base_len;                  /* how much of a path names the directory these apply in */
    const struct ignore_rules *outer; /* asked when none of these matches */
};

enum ignore_match { MATCH_NONE, MATCH_PLAIN, MATCH_NEGATED };

/* Why the lines of an ignore file would miss what their author meant, for git too; else NULL. */
const char *ignore_file_flaw(struct bytes text);

/* Adds the lines of an ignore file. */
void ignore_add_lines(struct pool *pool, struct ignore_rules *rules, struct bytes text);

/* The rules of one more ignore file, which are asked before `outer`. */
const struct ignore_rules *ignore_rules_push(struct pool *pool, const struct ignore_rules *outer,
                                             size_t base_len, struct bytes text);

/* Adds a pattern from a command line, where # and spaces are ordinary and ./ anchors. */
void ignore_add_argument(struct pool *pool, struct ignore_rules *rules, const char *pattern);

/* The last rule that matches `path` itself. The caller asks about its parent directories. */
enum ignore_match ignore_match(const struct ignore_rules *rules, const char *path, bool is_dir);

/* False if no plain rule of this list can match anything beneath `dir`. */
bool ignore_may_match_beneath(const struct ignore_rules *rules, const char *dir);
