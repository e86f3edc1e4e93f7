/* The syntax tree of a bash script. */
#pragma once

#include "contract/lint/script.h"

enum { SHELL_DEPTH_MAX = 200 };

enum sh_kind {
    /* Words and their parts. A word of one part is that part. */
    SH_WORD,          /* parts */
    SH_BARE,          /* text outside quotes */
    SH_QUOTED,        /* text */
    SH_DOUBLE_QUOTES, /* parts */
    SH_PARAMETER,     /* text: the name; an SH_SUBSCRIPT and an SH_OPERATOR, if it has them */
    SH_SUBSCRIPT,     /* parts */
    SH_OPERATOR,      /* text, such as ":-"; parts */
    SH_SUBSTITUTION,  /* commands */
    SH_PROCESS,       /* commands, in <( ) or >( ) */
    SH_OPAQUE,        /* parts of something with no value worth knowing, such as arithmetic */
    SH_ARRAY,         /* words */

    /* What a command holds beside words. */
    SH_ASSIGNMENT,  /* text: the name; a word */
    SH_APPENDING,   /* the same, for += */
    SH_ELEMENT,     /* the same, for name[index]= */
    SH_REDIRECTION, /* text: the operator; a word, or a here-document's body */
    SH_OTHER_FD,    /* the same, of a descriptor beyond standard output */

    /* Commands. */
    SH_SIMPLE,     /* assignments, words and redirections */
    SH_SEQUENCE,   /* commands */
    SH_BRANCH,     /* commands that may not run */
    SH_SUBSHELL,   /* commands */
    SH_PIPELINE,   /* commands */
    SH_REDIRECTED, /* a command, then redirections */
    SH_FOR,        /* text: the variable; an SH_ARRAY and the body */
    SH_FUNCTION,   /* text: the name; the body */
};

struct sh_node {
    enum sh_kind kind : 8;
    bool is_walked : 1; /* these three are the walk's notes on a function */
    bool is_running : 1;
    bool is_queued : 1;
    uint32_t at;
    const char *text;
    struct sh_node *child;
    struct sh_node *next;
};

/* Code, and where it stands in the script. */
struct sh_source {
    const char *text;
    uint32_t at;
    bool is_verbatim; /* else all of it counts as standing at `at` */
    unsigned depth;   /* 0 for the script itself */
};

/* The commands up to the first error, as an SH_SEQUENCE. */
struct sh_node *sh_parse(struct script *script, struct sh_source source,
                         struct syntax_error *error);
