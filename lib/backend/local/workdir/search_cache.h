/* What the last search of a directory found in each of its subdirectories and files, kept in the
 * state directory. A record holds for as long as its inode has the same ctime, which no process can
 * set. Deleting the cache loses nothing. */
#pragma once

#include <sys/stat.h>

#include "core/base/buf.h"
#include "state/state.h"

struct search_cache;

/* `key` is all that the findings depend on, apart from the files. Without a state directory, or on
 * a file system whose ctimes cannot be trusted, the cache is NULL and holds nothing. */
struct search_cache *search_cache_open(struct pool *pool, const struct state *state,
                                       const int dirs[], size_t count, struct bytes key);
/* Absent unless its findings begin with `start`. `status` must be from before the file is read. */
struct bytes search_cache_find(struct search_cache *cache, const char *name,
                               const struct stat *status, struct bytes start);
/* Whether any later change will show in its ctime. Only then is it added. */
bool search_cache_is_settled(const struct search_cache *cache, const struct stat *status);
void search_cache_add(struct search_cache *cache, const char *name, const struct stat *status,
                      struct bytes findings);
/* Keeps what was found or added since it was opened, if that is news. */
void search_cache_save(struct search_cache *cache);
