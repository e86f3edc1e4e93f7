/* Saves the commits that a program made in an overlay, as a bare repository to fetch from. Only
 * objects and the values of refs are copied, so git never reads a configuration, a hook or a path
 * that the program wrote. */
#pragma once

#include "run/changes/store.h"
#include "run/job/workdir.h"

/* `git_dirs` are those in the directory that were written to. The refs go under refs/sbx/`name`/.
 * Adds to `notes` what was saved and how to get it, and what was not. */
void commits_save(const struct workdir *workdir, const struct strings *git_dirs, const char *name,
                  struct change_store *store, struct strings *notes);
