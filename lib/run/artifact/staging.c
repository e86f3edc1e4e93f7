#include "run/artifact/staging.h"

#include <fcntl.h>
#include <stdio.h>

#include "core/base/path.h"
#include "core/os/directory.h"
#include "core/os/fd.h"

struct staged_file_name staged_file_name(size_t number)
{
    struct staged_file_name name;
    (void)snprintf(name.text, sizeof name.text, "%zu", number);
    return name;
}

int staged_file_create(struct staging *staging, size_t number)
{
    AUTO_POOL struct pool pool = {0};
    if (staging->fd < 0)
        staging->fd =
            dir_open(staging->state->fd, path_join(&pool, STAGING_DIR, staging->key), 0700);
    if (staging->fd < 0)
        return -1;
    /* With the mode that it will have once exported. The directory keeps others out until then. */
    return openat(staging->fd, staged_file_name(number).text,
                  O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

int staged_file_open(const struct staging *staging, size_t number)
{
    return openat(staging->fd, staged_file_name(number).text, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
}

const char *staging_path(struct pool *pool, const struct staging *staging)
{
    return path_resolve(
        pool, pool_printf(pool, "%s/" STAGING_DIR "/%s", staging->state->path, staging->key));
}

void staging_discard(struct staging *staging)
{
    if (staging->fd < 0)
        return;
    fd_close(&staging->fd);
    AUTO_FD int parent = dir_open(staging->state->fd, STAGING_DIR, 0);
    (void)dir_remove(parent, staging->key); /* what stays is sbx-reap's */
}
