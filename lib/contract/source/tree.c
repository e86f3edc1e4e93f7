#include "contract/source/tree.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "contract/source/load.h"
#include "contract/source/refuse.h"
#include "contract/source/walk.h"
#include "core/base/path.h"
#include "core/os/fd.h"

static int open_named(const char *host_path)
{
    /* Standard input cannot be opened again if it is a socket, or another user's pipe. */
    if (strcmp(host_path, "/dev/stdin") == 0)
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    return open(host_path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
}

bool tree_read_file(struct pool *pool, const char *host_path, const char *path,
                    struct tree_tally *tally, struct files *out, struct error *err)
{
    AUTO_FD int fd = open_named(host_path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return refuse_errno(err, host_path, "cannot read it");
    if (S_ISDIR(status.st_mode))
        return refuse(err, host_path, "a directory, where a file is expected; name it with --dir");
    return load_file(pool, fd, &status, path, tally, out, err) || fail_at(err, host_path);
}

bool tree_read_dir(struct pool *pool, const char *host_dir, const char *prefix,
                   const struct tree_filter *filter, struct tree_tally *tally, struct files *out,
                   struct error *err)
{
    AUTO_POOL struct pool scratch = {0};
    const char *root = path_resolve(&scratch, host_dir);
    AUTO_FD int root_fd = root ? open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (root_fd < 0)
        return refuse_errno(err, host_dir, "cannot read it as a directory");
    CLEANUP(filter_close) struct path_filter path_filter = {0};
    struct walk walk = {
        .host_dir = host_dir,
        .prefix = prefix,
        .root_fd = root_fd,
        .filter = &path_filter,
        .pool = pool,
        .tally = tally,
        .err = err,
    };
    if (!filter_open(&scratch, root, filter, &path_filter, err) || !walk_root(&walk))
        return false;
    /* The walk comes to a/b before a.c, but whole paths sort the other way. */
    if (walk.files.count > 1)
        qsort(walk.files.items, walk.files.count, sizeof *walk.files.items, file_compare_paths);
    for (size_t i = 0; i < walk.files.count; i++)
        POOL_PUSH(pool, out, walk.files.items[i]);
    return true;
}
