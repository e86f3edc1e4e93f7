/* The signals that a runner passes on to its one program, in place of being cancelled by them. */
#pragma once

#include "core/base/error.h"

struct forwarded_signal {
    int number;
    bool is_from_terminal; /* and so meant for a whole process group */
};

/* Returns a descriptor that is readable when one has come, or -1 with errno. A signal that the
 * caller has set to be ignored stays so. */
int forwarded_signals_open(void);
MUST_USE bool forwarded_signals_next(struct forwarded_signal *out);
/* Each does what it did before. */
void forwarded_signals_close(void);

/* Stops this process, or its whole group, as Ctrl-Z would. Returns when it is continued. */
void forwarded_signals_suspend(bool is_for_group);
