#include "run/artifact/staging.h"

#include <fcntl.h>
#include <stdio.h>

#include "core/base/path.h"
#include "core/os/directory.h"
#include "core/os/fd.h"

struct draft_name draft_name(size_t number)
{
    struct draft_name name;
    (void)snprintf(name.text, sizeof name.text, "%zu", number);
    return name;
}

int draft_create(struct drafts *drafts, size_t number)
{
    AUTO_POOL struct pool pool = {0};
    if (drafts->fd < 0)
        drafts->fd = dir_open(drafts->state->fd, path_join(&pool, DRAFTS_DIR, drafts->key), 0700);
    if (drafts->fd < 0)
        return -1;
    /* With the mode that it will have once exported. The directory keeps others out until then. */
    return openat(drafts->fd, draft_name(number).text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                  0666);
}

int draft_open(const struct drafts *drafts, size_t number)
{
    return openat(drafts->fd, draft_name(number).text, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
}

const char *drafts_path(struct pool *pool, const struct drafts *drafts)
{
    return path_resolve(
        pool, pool_printf(pool, "%s/" DRAFTS_DIR "/%s", drafts->state->path, drafts->key));
}

void drafts_discard(struct drafts *drafts)
{
    if (drafts->fd < 0)
        return;
    fd_close(&drafts->fd);
    AUTO_FD int parent = dir_open(drafts->state->fd, DRAFTS_DIR, 0);
    (void)dir_remove(parent, drafts->key); /* what stays is sbx-reap's */
}
