/* The TLS handshakes that are under way. A program learns how one ends before the proxy does, and
 * may exit at once, so the proxy waits for them before it closes its journal. */
#pragma once

#include <sys/queue.h>

struct handshake {
    int fd;
    LIST_ENTRY(handshake) link;
};

void handshake_begin(struct handshake *handshake);
/* Once its outcome is on record. */
void handshake_end(struct handshake *handshake);

/* Has each end on what the program has sent so far, and waits for that. */
void handshakes_finish(void);
