/* The commands whose arguments are understood. Any other is an ordinary command, and no finding. */
#pragma once

#include "contract/lint/shell/walk.h"

struct sh_call;

/* Options are lists such as "o output": a letter is a short option, and the rest are long. */
struct sh_program {
    const char *names;
    void (*check)(struct sh_call *call);
    const char *valued;    /* the options that take a value */
    const char *outputs;   /* those whose value is a path that it writes; they take one too */
    const char *code;      /* those whose value is code; they take one too */
    const char *attached;  /* letters whose value, if any, is the rest of their word */
    const char *chdir;     /* those of `valued` that name the directory to work in */
    const char *unless;    /* those with which there is nothing to check */
    unsigned skipped;      /* operands that come before the ones that matter */
    bool is_ordered;       /* options end at the first operand */
    bool has_plus_options; /* as in `set +e` */
    bool is_silent;        /* prints nothing that a script would use */
};

struct sh_option {
    struct bytes name;
    struct sh_word value; /* its text is "" if there is none */
};

struct sh_call {
    struct shell *shell;
    struct script *script;
    const struct sh_program *program;
    const char *name;
    uint32_t at;
    struct buf *options; /* of struct sh_option */
    struct sh_words arguments;
    struct sh_words operands;
    const char *output;
};

/* Each ends in a row without names. */
extern const struct sh_program sh_builtin_programs[];
extern const struct sh_program sh_code_programs[];
extern const struct sh_program sh_file_programs[];
extern const struct sh_program sh_network_programs[];

/* The value of the last of these options that was given, or NULL. */
const struct sh_word *sh_option(const struct sh_call *call, const char *names);
struct call_site sh_call_site(const struct sh_call *call, enum shell_rule rule, uint32_t at);
void sh_check_write(const struct sh_call *call, enum shell_rule rule, struct sh_word path);

/* The checks that more than one table needs. */
void sh_check_wrapper(struct sh_call *call);
void sh_check_writer(struct sh_call *call);
