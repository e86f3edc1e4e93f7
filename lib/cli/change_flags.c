#include "cli/change_flags.h"

#include <unistd.h>

#include "cli/tool.h"
#include "core/base/path.h"
#include "core/os/fd.h"
#include "run/changes/swap.h"

bool change_flags_open(struct pool *pool, const struct change_flags *flags,
                       const struct strings *inputs, int result_fd, struct change_options *out,
                       struct error *err)
{
    *out = (struct change_options){.applies = flags->applies};
    if (!flags->diff_path)
        return true;
    if (!(out->diff = diff_file_open(pool, flags->diff_path, err)))
        return false;
    struct stat diff, other;
    if (!out->diff->real_path || stat(out->diff->real_path, &diff) != 0)
        return true;
    bool is_used = (fstat(STDIN_FILENO, &other) == 0 && stat_is_same_file(&diff, &other)) ||
                   (fstat(result_fd, &other) == 0 && stat_is_same_file(&diff, &other));
    for (size_t i = 0; i < inputs->count; i++)
        is_used |= stat(inputs->items[i], &other) == 0 && stat_is_same_file(&diff, &other);
    return !is_used || fail(err, REASON_BAD_INPUT,
                            "--diff: %s is also the input or the result, which would be lost",
                            flags->diff_path);
}

bool interrupted_applies_recover(const struct state *state, const char *dir, struct error *err)
{
    AUTO_DIR DIR *journals = dir_open_at(state->fd, JOURNAL_DIR);
    for (const char *id; journals && (id = dir_next(journals));) {
        AUTO_POOL struct pool pool = {0};
        struct journal journal;
        const char *outcome = NULL;
        const bool is_read = journal_adopt(&pool, state, id, &journal, err);
        if (!journal.root || !(path_beneath(dir, journal.root) || path_beneath(journal.root, dir)))
            continue;
        if (!is_read || !journal_recover(&pool, state, &journal, &outcome, err))
            return fail_in(err, "an interrupted --apply is still to be cleaned up");
        if (outcome)
            tool_say("%s", outcome);
    }
    return true;
}
