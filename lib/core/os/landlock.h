/* Confines this process, and all that it starts, to a list of paths. Nothing here allocates. */
#pragma once

#include "core/base/list.h"

enum path_access {
    ALLOW_READING_FILES,
    ALLOW_EXECUTING_FILES, /* and reading them */
    ALLOW_READING,         /* which includes listing and executing */
    ALLOW_DEVICES,         /* writing to what is there already, and ioctl(2) */
    ALLOW_ALL,
};

struct landlock_rule {
    struct names paths; /* each with all that is beneath it */
    enum path_access access;
    bool is_optional; /* a path that cannot be opened is left out */
};

/* The kernel's version of Landlock, or 0 if it has none that is of use. */
int landlock_abi(void);

/* Denies all else that this version knows of: other access to files, and signals and abstract
 * sockets that lead outside. Version 0 does nothing. It needs no_new_privs. False with errno. */
MUST_USE bool landlock_restrict(int abi, const struct landlock_rule rules[], size_t count);
/* The same, but it can still signal processes outside. */
MUST_USE bool landlock_restrict_but_signals(int abi, const struct landlock_rule rules[],
                                            size_t count);
