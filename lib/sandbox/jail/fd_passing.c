#include "sandbox/jail/fd_passing.h"

#include <string.h>
#include <sys/socket.h>

union rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(PASSED_FDS_MAX * sizeof(int))];
};

bool fds_send(int socket, struct iovec body, const int fds[], size_t count)
{
    const size_t size = count * sizeof *fds;
    union rights rights = {.space = {0}};
    rights.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&rights.header), fds, size);
    const struct msghdr message = {.msg_iov = &body,
                                   .msg_iovlen = 1,
                                   .msg_control = &rights,
                                   .msg_controllen = count ? CMSG_SPACE(size) : 0};
    return sendmsg(socket, &message, MSG_NOSIGNAL) >= 0;
}

ssize_t fds_receive(int socket, struct iovec body, int flags, struct passed_fds *out)
{
    union rights rights;
    struct msghdr message = {
        .msg_iov = &body, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
    const ssize_t len = recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC);
    out->count = 0;
    if (len >= 0 && message.msg_controllen > 0 && rights.header.cmsg_type == SCM_RIGHTS) {
        out->count = (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(out->items, CMSG_DATA(&rights.header), out->count * sizeof(int));
    }
    return len;
}
