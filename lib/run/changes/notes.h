/* The sentences that tell a person what is in a patch and what is not. */
#pragma once

#include "run/changes/judge.h"

/* Lists the changes and the omissions in the report, and adds a note for each thing to beware of.
 * `is_asked_for`: --diff or --apply was given, so even caches are mentioned. */
void report_changes(const struct job *job, const struct change_set *set,
                    const struct judgement *judgement, const struct strings *hooks,
                    bool is_asked_for, struct change_report *report);

/* For a command that a note gives. */
const char *shell_word(struct pool *pool, const char *text);
