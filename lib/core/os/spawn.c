#include "core/os/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/os/fd.h"

pid_t spawn_apart(const struct strings *argv, const struct strings *env, const int fds[], int count)
{
    return spawn_in_group(0, argv, env, fds, count);
}

pid_t spawn_in_group(pid_t group, const struct strings *argv, const struct strings *env,
                     const int fds[], int count)
{
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setpgroup(&attributes, group);
    const int apart = group ? POSIX_SPAWN_SETPGROUP : POSIX_SPAWN_SETSID;
    posix_spawnattr_setflags(&attributes,
                             (short)(apart | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF));

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error = 0;
    for (int i = 0; i < count && !error; i++)
        error = fds[i] < 0 ? posix_spawn_file_actions_addopen(&actions, i, "/dev/null", O_RDWR, 0)
                           : posix_spawn_file_actions_adddup2(&actions, fds[i], i);
    pid_t pid = -1;
    if (!error)
        error =
            posix_spawnp(&pid, argv->items[0], &actions, &attributes, (char *const *)argv->items,
                         env->items ? (char *const *)env->items : (char *const[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    errno = error;
    return error ? -1 : pid;
}

int spawn_input(struct bytes data)
{
    AUTO_FD int fd = memfd_create("input", MFD_CLOEXEC);
    const bool ok = fd >= 0 && fd_write_all(fd, data.data, data.len) && lseek(fd, 0, SEEK_SET) == 0;
    return ok ? fd_take(&fd) : -1;
}

struct strings spawn_environment(struct pool *pool, const struct pairs *own)
{
    struct pairs all = {0};
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (equals)
            pairs_set(pool, &all, pool_strndup(pool, *entry, (size_t)(equals - *entry)),
                      equals + 1);
    }
    pairs_set_all(pool, &all, own);
    return pairs_as_variables(pool, &all);
}
