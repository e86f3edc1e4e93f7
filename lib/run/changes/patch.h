/* Writes changes as `git diff --binary` does. See git-diff-generate-patch(1). */
#pragma once

#include "run/changes/change_set.h"

enum patch_part { PATCH_RELEASED, PATCH_QUARANTINED };

size_t patch_file_count(const struct change_set *set, enum patch_part part);
/* False with errno. */
MUST_USE bool patch_write(const struct change_set *set, enum patch_part part, int fd);
