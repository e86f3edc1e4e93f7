/* Messages with descriptors, over a Unix socket. Nothing here allocates. */
#pragma once

#include <sys/uio.h>

#include "core/base/buf.h"

enum { PASSED_FDS_MAX = 12 };

struct passed_fds {
    int items[PASSED_FDS_MAX];
    size_t count;
};

/* False with errno. */
bool fds_send(int socket, struct iovec body, const int fds[], size_t count);
/* Returns as recv(2) does. The descriptors close on exec. */
ssize_t fds_receive(int socket, struct iovec body, int flags, struct passed_fds *out);

enum { PACKET_NONE = 0 }; /* as a type: the other end has gone */
enum { PACKET_PAYLOAD_MAX = 16 * 1024 };

/* What a runner and a helper exchange, over SOCK_SEQPACKET. */
struct packet {
    uint8_t type;
    size_t len;
    char payload[PACKET_PAYLOAD_MAX];
};

/* False with errno. */
MUST_USE bool packet_pair_open(int *one_end, int *other_end);
bool is_packet_socket(int fd);

/* `fd` may be -1. */
bool packet_send(int socket, uint8_t type, struct bytes payload, int fd);
/* False only if it would block. Without `fd`, the kernel drops any descriptor that was sent. */
bool packet_receive(int socket, int flags, struct packet *packet, int *fd);

/* Makes a field of an untrusted packet a string of printable ASCII. */
void packet_tame_text(char *text, size_t size);
