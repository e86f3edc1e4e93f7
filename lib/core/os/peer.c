#include "core/os/peer.h"

#include <stdio.h>
#include <sys/socket.h>

#include "core/os/fd.h"

bool peer_is_in_sandbox(int socket)
{
    struct ucred peer = {0};
    struct stat own;
    struct stat theirs;
    char path[48];
    (void)getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    (void)snprintf(path, sizeof path, "/proc/%d/ns/user", peer.pid);
    return stat("/proc/self/ns/user", &own) != 0 || stat(path, &theirs) != 0 ||
           !stat_is_same_file(&own, &theirs);
}
