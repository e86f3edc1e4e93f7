#include "core/os/packet.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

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
    struct msghdr header = {.msg_iov = parts, .msg_iovlen = LEN(parts)};
    union descriptor_space space = {0};
    if (fd >= 0) {
        space.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&space.header), &fd, sizeof fd);
        header.msg_control = &space;
        header.msg_controllen = sizeof space;
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL)) > 0;
}

bool packet_receive(int socket, int flags, struct packet *packet, int *fd)
{
    struct iovec parts[] = {{&packet->type, 1}, {packet->payload, sizeof packet->payload}};
    union descriptor_space space = {0};
    struct msghdr header = {.msg_iov = parts,
                            .msg_iovlen = LEN(parts),
                            .msg_control = fd ? &space : NULL,
                            .msg_controllen = fd ? sizeof space : 0};
    ssize_t count;
    /* A peer that left with mail unread shows as one reset, ahead of what it had sent. */
    do
        count = recvmsg(socket, &header, flags | MSG_CMSG_CLOEXEC);
    while (count < 0 && (errno == EINTR || errno == ECONNRESET));
    if (count <= 0)
        packet->type = PACKET_NONE;
    packet->len = count > 0 ? (size_t)count - 1 : 0;
    if (fd && count > 0 && space.header.cmsg_len == CMSG_LEN(sizeof *fd))
        memcpy(fd, CMSG_DATA(&space.header), sizeof *fd);
    return count >= 0 || errno != EAGAIN;
}

void packet_tame_text(char *text, size_t size)
{
    text[size - 1] = '\0';
    for (; *text; text++)
        if (*text < ' ' || *text > '~')
            *text = '?';
}
