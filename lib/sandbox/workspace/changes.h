/* What has changed in a workspace that outlasts its steps, since it was last marked as stored.
 *
 * Times cannot tell: a write through a shared mapping may set none. So the tracker keeps a hash of
 * each file, and hashes again those that are in doubt: inotify named them, their status differs, or
 * they are still open for writing. Without inotify, or once it has lost events, all are in doubt.
 *
 * No program may run in the workspace during any of these calls, and each may take as long as it
 * takes to read the files in doubt. The caller must be the files' owner, or root. */
#pragma once

#include <sys/stat.h>

#include "core/base/macros.h"

struct change_tracker;

/* `workspace` may be an O_PATH descriptor, and must outlive the tracker. Until the first mark,
 * everything counts as changed. NULL with errno. */
struct change_tracker *change_tracker_open(int workspace);
/* Takes NULL. */
void change_tracker_free(struct change_tracker *tracker);

/* What is there now is stored. Whatever it cannot follow counts as changed from then on. */
void change_tracker_mark(struct change_tracker *tracker);

/* False only if the workspace is as it was at the mark. Call it each time that the programs have
 * been stopped, before any export. If nothing was touched, it costs one system call. */
bool change_tracker_has_changes(struct change_tracker *tracker);

/* For an export: whether `name` in `dir`, which is at `path` and is no directory, has the content
 * that it had at the mark. */
bool change_tracker_is_unchanged(struct change_tracker *tracker, int dir, const char *name,
                                 const char *path, const struct stat *info);
