/* The walk over a parsed script. Every value in it is a partial string. */
#pragma once

#include "contract/lint/shell/ast.h"
#include "contract/lint/shell/rules.h"

/* Separates the elements of an array, and of "$@". */
#define ELEMENT_SEP "\2"
/* What <( ) expands to. */
#define PROCESS_PATH "/dev/fd/63"
/* The commands whose variables are local, in a function. */
#define LOCAL_DECLARATIONS "local declare typeset"

struct sh_word {
    const char *text;
    uint32_t at;
};

struct sh_words {
    const struct sh_word *items;
    size_t count;
};

struct sh_variable {
    const char *value;  /* the latest; NULL if the script never set it */
    const char *merged; /* what holds whether or not the branches that set it ran */
    const struct branch *set_in;
    const struct branch *declared_in;
};

/* All that a name stands for. */
struct sh_name {
    struct sh_variable variable;
    struct sh_node *function;
    const struct branch *defined_in;
    const struct sh_program *program;
    bool is_looked_up;
};

struct sh_input {
    enum { INPUT_FILE, INPUT_PIPE, INPUT_TEXT } kind;
    struct sh_word text; /* what it holds, if anything is known */
};

struct shell {
    struct script script;
    struct sh_saved *locals;  /* to put back when a function returns */
    struct sh_saved *changes; /* to put back when a subshell ends */
    struct sh_queued *functions;
    struct sh_input input;
    const char *output; /* so far; NULL if nothing reads it */
    unsigned depth;
    unsigned subshells;
    bool has_sourced;
    bool has_ended; /* by an exit or exec that is sure to run */
    uint32_t ended_at;
};

struct sh_subshell {
    struct sh_saved *locals;
    struct sh_saved *changes;
};

/* variables.c */
struct sh_name *sh_name(struct shell *shell, struct bytes name) __attribute__((returns_nonnull));
const char *sh_get(struct shell *shell, const char *name) __attribute__((returns_nonnull));
void sh_set(struct shell *shell, const char *name, const char *value);
/* The variable's value comes back at sh_drop_locals. */
void sh_make_local(struct shell *shell, const char *name);
void sh_drop_locals(struct shell *shell, const struct sh_saved *until);
struct sh_subshell sh_enter_subshell(struct shell *shell);
void sh_leave_subshell(struct shell *shell, struct sh_subshell subshell);
void sh_assign(struct shell *shell, const struct sh_node *assignment);
/* Makes an array of the words. */
const char *sh_join(struct shell *shell, struct sh_words words, const char *separator);

/* expand.c. Expanding a word also walks the commands in it. */
/* As one string. */
const char *sh_expand(struct shell *shell, const struct sh_node *word);
/* Appends a struct sh_word for each field. */
void sh_expand_fields(struct shell *shell, const struct sh_node *word, struct buf *fields);
struct sh_words sh_expand_array(struct shell *shell, const struct sh_node *array,
                                struct buf *fields);
struct sh_words sh_words_in(const struct buf *fields);
struct sh_words sh_words_after(struct sh_words words, size_t count);
/* Takes the first word off `words`, which must have one. */
struct sh_word sh_shift(struct sh_words *words);
/* The elements of `array` from `index` on. */
const char *sh_elements_from(const char *array, size_t index);

/* walk.c */
/* Walks commands in a subshell, and returns what they print. */
const char *sh_capture(struct shell *shell, struct sh_node *commands);
/* Parses and walks code, and reports a syntax error in it. */
void sh_walk_source(struct shell *shell, struct sh_source source);
/* The same, but the walk waits until the end of the script. */
void sh_defer_source(struct shell *shell, struct sh_source source);

/* programs.c */
/* Checks a command that is not a function, and returns what it prints. */
const char *sh_run(struct shell *shell, struct sh_words words);
