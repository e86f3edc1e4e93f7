/* The two settings of git-config(1) that bear on which files git lists. */
#pragma once

#include "contract/source/git_repo.h"

struct git_config {
    const char *excludes_file; /* NULL or empty for none; a relative one starts at the top */
    bool uses_sha256;
};

/* The system's settings and the user's. */
MUST_USE bool git_config_read_global(struct git_reader *reader, struct git_config *out);

/* Lets the file at `path` override `config`. Follows [include], but not [includeIf]. */
MUST_USE bool git_config_read(struct git_reader *reader, const char *path,
                              struct git_config *config);
