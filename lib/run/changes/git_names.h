/* Names that git refuses in a patch, since some file system would take them for its own files. */
#pragma once

#include "core/base/macros.h"

bool git_refuses_path(const char *path, bool is_link);
