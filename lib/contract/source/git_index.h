/* The paths that a repository tracks, from versions 2 to 4 of gitformat-index(5). */
#pragma once

#include "contract/source/git_repo.h"

struct git_entry {
    const char *path; /* from the top of the repository */
    bool is_submodule;
};

struct git_index {
    struct git_entry *items; /* in order of path */
    size_t count;
};

/* Keeps only the entries beneath `dir` ("" for all). A missing index tracks nothing. */
MUST_USE bool git_index_read(struct git_reader *reader, const char *path, bool uses_sha256,
                             const char *dir, struct git_index *out);

const struct git_entry *git_index_find(const struct git_index *index, const char *path);
bool git_index_has_beneath(const struct git_index *index, const char *dir);
