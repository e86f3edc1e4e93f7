/* Tells each installed JVM the run's memory and CPUs. A JVM believes only a cgroup that is mounted,
 * which not every host can give, and it announces on stderr any option that comes from the
 * environment. So its launchers are covered with scripts that name a file of flags. */
#pragma once

#include "backend/local/view.h"
#include "sandbox/workspace/files.h"

/* Adds the scripts and copies of the launchers to `out`, beneath /etc. */
void jvm_collect(struct pool *pool, struct files *out);
/* Adds the paths whose change outdates those. */
void jvm_sources(struct pool *pool, struct strings *out);
/* `root` is the directory of the host that those files were written to. */
void jvm_add_to_view(struct pool *pool, struct view *view, const char *root,
                     const struct machine *machine);
