/* The command line's part of a request. It is a request itself, laid over each one that is read. */
#pragma once

#include "cli/options.h"
#include "contract/request/request.h"

struct request_flags {
    struct request request;

    /* Names on this host, which request_flags_load reads into the request. */
    const char *code;
    const char *dir;
    struct strings include;
    struct strings exclude;
    struct strings inputs;
    const char *stdin_path;
};

void request_flags_add(struct cli *cli, struct request_flags *flags);

/* Reads `operands` and the files that flags name, and says on stderr what it left out. */
MUST_USE bool request_flags_load(struct pool *pool, struct request_flags *flags,
                                 const struct strings *operands, struct error *err);

/* Flags win. Files, inputs, env and labels are merged by name; other lists are replaced. */
void request_lay_over(struct pool *pool, struct request *request, const struct request *flags);
