/* Taking and undoing the steps of a journal. All paths are opened through no link. */
#pragma once

#include "run/changes/journal.h"

struct step_place {
    int dir; /* -1 with errno */
    const char *name;
    char temporary[64];
};

struct step_place step_place_open(int root, const struct journal *journal, size_t number);
void step_place_close(struct step_place *place);
#define AUTO_PLACE CLEANUP(step_place_close)

/* Of a file or a whole tree. Any edit changes it, but a rename of `name` does not. 0 if there is
 * nothing there, and -1 with errno. */
int64_t fingerprint_at(int dir, const char *name);

/* Fails with ESTALE if what it moved away is not what the step expects. */
MUST_USE bool step_swap(const struct step_place *place, const struct apply_step *step);

/* Whoever writes to `parent` can give any directory in it a temporary's name. So unless that is
 * only root, root empties none with another owner than `parent`. */
bool step_may_empty(int parent, int dir);

/* Removes the old files if the journal is done, and otherwise undoes it. Then it removes the
 * journal. An old file stays where it is if its path has been edited since, and is added to `kept`.
 */
MUST_USE bool journal_settle(struct pool *pool, const struct state *state,
                             const struct journal *journal, int root, struct strings *kept,
                             struct error *err);
/* The same for one that was adopted. Sets a sentence that says what became of it. */
MUST_USE bool journal_recover(struct pool *pool, const struct state *state,
                              const struct journal *journal, const char **outcome,
                              struct error *err);
