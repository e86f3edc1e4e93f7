/* Files with no name, which take up the room that a pod has beyond its program's limits. */
#pragma once

#include "sandbox/wire/frames.h"

struct padding {
    /* The disk's file waits in this socket, since gVisor lets the program open the agent's files
     * through /proc. */
    int disk_socket;
    int memory_file;
    char *pages; /* in its place, under gVisor */
    struct wire_padding sizes;
};

/* These two fail with errno set. The first comes before any program has run. */
MUST_USE bool padding_open(struct padding *padding, int disk_fd);
MUST_USE bool padding_resize(struct padding *padding, struct wire_padding sizes);

/* Takes up that much memory until the agent ends. False with errno set. */
MUST_USE bool padding_hold(int64_t bytes);

/* Holds LAYOUT_RESERVE_BYTES until it is closed. Without it, at -1, only an export may fail. */
int padding_reserve(void);
