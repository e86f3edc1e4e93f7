#include "core/os/packet.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(PASSED_FDS_MAX * sizeof(int))];
};

static bool send_message(int socket, struct msghdr message, const int fds[], size_t count)
{
    const size_t size = count * sizeof *fds;
    union rights rights = {.space = {0}};
    if (count > 0) {
        rights.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&rights.header), fds, size);
        message.msg_control = &rights;
        message.msg_controllen = CMSG_SPACE(size);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) >= 0;
}

/* The kernel drops the descriptors that come after the first `most`. */
static ssize_t receive_message(int socket, struct msghdr message, int flags, size_t most,
                               struct passed_fds *out)
{
    union rights rights = {.space = {0}};
    message.msg_control = &rights;
    message.msg_controllen = CMSG_LEN(most * sizeof(int));
    ssize_t len;
    do /* A peer that left with messages unread shows as one reset, ahead of what it had sent. */
        len = recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC);
    while (len < 0 && (errno == EINTR || errno == ECONNRESET));
    out->count = 0;
    if (len >= 0 && rights.header.cmsg_type == SCM_RIGHTS) {
        out->count = (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(out->items, CMSG_DATA(&rights.header), out->count * sizeof(int));
    }
    return len;
}

bool fds_send(int socket, struct iovec body, const int fds[], size_t count)
{
    return send_message(socket, (struct msghdr){.msg_iov = &body, .msg_iovlen = 1}, fds, count);
}

ssize_t fds_receive(int socket, struct iovec body, int flags, struct passed_fds *out)
{
    const struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};
    return receive_message(socket, message, flags, PASSED_FDS_MAX, out);
}

bool packet_pair_open(int *one_end, int *other_end)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    *one_end = ends[0];
    *other_end = ends[1];
    return true;
}

bool is_packet_socket(int fd)
{
    int type;
    return getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0 &&
           type == SOCK_SEQPACKET;
}

bool packet_send(int socket, uint8_t type, struct bytes payload, int fd)
{
    struct iovec parts[] = {{&type, 1}, {(void *)payload.data, payload.len}};
    const struct msghdr message = {.msg_iov = parts, .msg_iovlen = LEN(parts)};
    return send_message(socket, message, &fd, fd >= 0);
}

bool packet_receive(int socket, int flags, struct packet *packet, int *fd)
{
    struct iovec parts[] = {{&packet->type, 1}, {packet->payload, sizeof packet->payload}};
    const struct msghdr message = {.msg_iov = parts, .msg_iovlen = LEN(parts)};
    struct passed_fds passed;
    const ssize_t count = receive_message(socket, message, flags, fd != NULL, &passed);
    if (count <= 0)
        packet->type = PACKET_NONE;
    packet->len = count > 0 ? (size_t)count - 1 : 0;
    if (fd && passed.count > 0)
        *fd = passed.items[0];
    return count >= 0 || errno != EAGAIN;
}

void packet_tame_text(char *text, size_t size)
{
    text[size - 1] = '\0';
    for (; *text; text++)
        if (*text < ' ' || *text > '~')
            *text = '?';
}
