/* What a run leaves in its workspace without meaning to deliver it: caches and installed
 * packages. Nothing in out/ is one. */
#pragma once

#include <stdbool.h>

#define OUTPUT_DIR "out"

/* By any name in the path. */
bool is_byproduct(const char *path);
/* Neither a byproduct nor a dotfile. The latter may hold secrets, so it is only named. */
bool is_output(const char *path);
/* By what a tool has put in the directory `name` of `dir`, which is at `path`. */
bool is_byproduct_dir(int parent, const char *name, const char *path);
