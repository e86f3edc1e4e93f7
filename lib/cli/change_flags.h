/* What --diff and --apply need before a run. */
#pragma once

#include "run/changes/changes.h"

struct change_flags {
    const char *diff_path;
    bool applies;
};

/* --diff may not overwrite stdin, one of `inputs`, or the result. */
MUST_USE bool change_flags_open(struct pool *pool, const struct change_flags *flags,
                                const struct strings *inputs, int result_fd,
                                struct change_options *out, struct error *err);

/* Finishes or undoes each --apply in or around `dir` whose process died, and says so. */
MUST_USE bool interrupted_applies_recover(const struct state *state, const char *dir,
                                          struct error *err);
