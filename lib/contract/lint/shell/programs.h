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
    const struct sh_program *program;
    const char *name;
    uint32_t at;
    struct sh_words arguments;
    struct sh_words operands;
    const char *output;
    struct buf options;       /* of struct sh_option */
    struct buf operand_store; /* of struct sh_word */
};

/* programs.c */
const struct sh_program *sh_find_program(const char *name);

/* options.c */
void sh_call_free(struct sh_call *call);
#define AUTO_CALL CLEANUP(sh_call_free)
/* Sorts the arguments into options and operands, and checks the program's `outputs`. */
void sh_read_options(struct sh_call *call);
/* The value of the last of these options that was given, or NULL. */
const struct sh_word *sh_option(const struct sh_call *call, const char *names);
struct call_site sh_call_site(const struct sh_call *call, enum shell_rule rule, uint32_t at);
void sh_check_write(const struct sh_call *call, enum shell_rule rule, struct sh_word path);

/* builtins.c */
void sh_check_cd(struct sh_call *call);
void sh_check_pushd(struct sh_call *call);
void sh_check_popd(struct sh_call *call);
void sh_check_pwd(struct sh_call *call);
void sh_check_read(struct sh_call *call);
void sh_check_local(struct sh_call *call);
void sh_check_export(struct sh_call *call);
void sh_check_set(struct sh_call *call);
void sh_check_shift(struct sh_call *call);
void sh_check_exit(struct sh_call *call);
void sh_check_echo(struct sh_call *call);
void sh_check_printf(struct sh_call *call);
void sh_check_cat(struct sh_call *call);
void sh_check_dirname(struct sh_call *call);
void sh_check_basename(struct sh_call *call);
void sh_check_realpath(struct sh_call *call);
void sh_check_which(struct sh_call *call);

/* code.c */
void sh_check_eval(struct sh_call *call);
void sh_check_enable(struct sh_call *call);
void sh_check_source(struct sh_call *call);
void sh_check_trap(struct sh_call *call);
void sh_check_shell(struct sh_call *call);
void sh_check_interpreter(struct sh_call *call);
void sh_check_perl(struct sh_call *call);
void sh_check_wrapper(struct sh_call *call);
void sh_check_flock(struct sh_call *call);
void sh_check_exec(struct sh_call *call);
void sh_check_command(struct sh_call *call);
void sh_check_xargs(struct sh_call *call);
void sh_check_find(struct sh_call *call);

/* files.c */
void sh_check_writer(struct sh_call *call);
void sh_check_remover(struct sh_call *call);
void sh_check_mkdir(struct sh_call *call);
void sh_check_wipefs(struct sh_call *call);
void sh_check_chmod(struct sh_call *call);
void sh_check_copy(struct sh_call *call);
void sh_check_install(struct sh_call *call);
void sh_check_move(struct sh_call *call);
void sh_check_sed(struct sh_call *call);
void sh_check_dd(struct sh_call *call);
void sh_check_tar(struct sh_call *call);
void sh_check_zip(struct sh_call *call);
void sh_check_compressor(struct sh_call *call);
void sh_check_converter(struct sh_call *call);
void sh_check_mktemp(struct sh_call *call);

/* network.c */
void sh_check_curl(struct sh_call *call);
void sh_check_wget(struct sh_call *call);
void sh_check_git(struct sh_call *call);
void sh_check_connection(struct sh_call *call);
void sh_check_ssh(struct sh_call *call);
void sh_check_dig(struct sh_call *call);
void sh_check_nslookup(struct sh_call *call);
void sh_check_whois(struct sh_call *call);
void sh_check_netcat(struct sh_call *call);
void sh_check_socat(struct sh_call *call);
void sh_check_openssl(struct sh_call *call);
void sh_check_remote_copy(struct sh_call *call);
