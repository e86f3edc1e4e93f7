/* Starting a trusted program on the host. */
#pragma once

#include <sys/types.h>

#include "core/base/buf.h"
#include "core/base/list.h"

/* It gets `fds[i]` as descriptor i, or /dev/null for -1, and a session of its own, so that a Ctrl-C
 * reaches only the caller. Returns -1 with errno set. */
pid_t spawn_apart(const struct strings *argv, const struct strings *env, const int fds[],
                  int count);

/* The same, but in the process group `group` of the caller's session, unless that is 0. */
pid_t spawn_in_group(pid_t group, const struct strings *argv, const struct strings *env,
                     const int fds[], int count);

/* A descriptor that reads `data`, for such a program's stdin. -1 with errno set. */
int spawn_input(struct bytes data);

/* This process's environment, with `own` laid over it. */
struct strings spawn_environment(struct pool *pool, const struct pairs *own);
