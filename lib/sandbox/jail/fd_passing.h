/* One message on a Unix socket, with descriptors. Nothing here allocates. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/uio.h>

enum { PASSED_FDS_MAX = 6 };

struct passed_fds {
    int items[PASSED_FDS_MAX];
    size_t count;
};

/* False with errno set. */
bool fds_send(int socket, struct iovec body, const int fds[], size_t count);
/* Returns as recv(2) does. The descriptors close on exec. */
ssize_t fds_receive(int socket, struct iovec body, int flags, struct passed_fds *out);
