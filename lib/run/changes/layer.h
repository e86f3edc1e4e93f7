/* Reading one layer of an overlay, through no link. A directory of -1 holds nothing. */
#pragma once

#include <sys/stat.h>

#include "core/base/buf.h"
#include "core/base/list.h"

enum layer { LAYER_LOWER, LAYER_UPPER };

/* Leaves `out` zeroed if there is no such name. False with errno. */
MUST_USE bool layer_stat(int dir, const char *name, struct stat *out);
bool is_whiteout(const struct stat *info);
/* Whether an upper directory replaces the lower one, and is not merged with it. */
bool is_opaque(int dir);

/* `path` may have slashes. In the upper layer, modes that the program set are no obstacle to any of
 * these, which fail with errno. */
int layer_open_dir(enum layer layer, int top, const char *path);
int layer_open_file(enum layer layer, int top, const char *path);
/* A file's content or a link's text, if it has at most `max` bytes. */
MUST_USE bool layer_read(enum layer layer, int top, const char *path, int64_t max, struct buf *out);
/* Appends the names in `dir`. More than `max` in all is E2BIG. */
MUST_USE bool layer_list(struct pool *pool, int dir, size_t max, struct strings *names);

bool has_changed_since(const struct stat *info, struct timespec time);
