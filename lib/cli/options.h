/* One table of options drives both parsing and --help. */
#pragma once

#include "cli/tool.h"
#include "core/base/list.h"
#include "core/base/units.h"

struct cli_option {
    const char *name;
    const char *value_name; /* NULL for a flag */
    const char *help;       /* NULL: only a tool gives it, so --help leaves it out */
    char letter;
    bool is_single; /* a second `text` is refused, since it reads as an addition to the first */

    /* Where the value goes. Exactly one is set. */
    bool *flag;
    const char **text;
    struct strings *list;
    struct pairs *pairs;
    int64_t *quantity; /* within `range` */
    unsigned *choice;  /* the position among `choices` */

    const struct range *range;
    struct names choices;
};

struct cli {
    struct pool *pool;
    const char *usage;    /* before the options in --help */
    const char *examples; /* after them */
    struct {
        struct cli_option *items;
        size_t count;
    } options;
    bool takes_command; /* the first operand ends the options, as "--" does */

    struct strings given; /* the names of the options */
    struct strings operands;
    struct strings after_dashes; /* what follows "--" */
};

void cli_add(struct cli *cli, const struct cli_option options[], size_t count);
void cli_add_format(struct cli *cli, enum format *format);

enum cli_outcome {
    CLI_PROCEED,
    CLI_ANSWERED, /* --help or --version */
    CLI_FAILED,   /* and has said why */
};

/* Reads every argument even after a bad one, since flags such as --raw choose the exit code. */
enum cli_outcome cli_parse(struct cli *cli, int argc, char *const argv[]);
