/* A command in a running container, as one socket. No call here waits for the cluster: a thread
 * connects, and carries bytes between that socket and a WebSocket.
 *
 * The API server can drop the last output of a command that ends while its reader lags, and closing
 * does not end the command. A protocol on top must see to both. The connection is tried with pings,
 * which queue behind stdin: a command must not both ignore its stdin and stay quiet for long. */
#pragma once

#include "backend/kube/client.h"
#include "core/base/list.h"

struct kube_command {
    const char *namespace;
    const char *pod;
    const char *container;
    struct strings argv;
};

enum kube_exec_end {
    KUBE_EXEC_EXITED,      /* with `exit_code` */
    KUBE_EXEC_NOT_RUNNING, /* the pod or the container is not there, yet or any more */
    KUBE_EXEC_REFUSED,     /* by the server or the runtime, or there was no connection */
    KUBE_EXEC_BROKEN,      /* only here, and when it exited, may the command have run */
};

struct kube_exec_outcome {
    enum kube_exec_end end;
    int exit_code;
    struct error error;     /* unless it exited */
    char stderr_text[1024]; /* how its stderr began */
};

struct kube_exec;

/* Copies its arguments. `wait` bounds the connecting only. NULL on failure. */
struct kube_exec *kube_exec_start(struct kube *kube, struct kube_wait wait,
                                  const struct kube_command *command, struct error *err);

/* A non-blocking stream socket, which the exec owns: write the command's stdin, and read its
 * stdout. Either side is slowed to the other's pace. shutdown(SHUT_WR) ends stdin, from Kubernetes
 * 1.30 on. However the exec ends, writing gives EPIPE, and reading all that arrived and then end
 * of file. */
int kube_exec_fd(const struct kube_exec *exec);

/* NULL while it goes on; never NULL after end of file. */
const struct kube_exec_outcome *kube_exec_outcome(const struct kube_exec *exec);

/* Drops the connection, with whatever was not sent yet. */
void kube_exec_close(struct kube_exec **exec);
#define AUTO_EXEC CLEANUP(kube_exec_close)
