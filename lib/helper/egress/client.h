/* The connection from a program, plain or under TLS. Deadlines are on the steady clock. */
#pragma once

#include <openssl/ssl.h>

#include "core/base/buf.h"

struct client {
    int fd; /* does not block */
    SSL *tls;
    struct buf input; /* read, and not used yet */
};

enum arrival { ARRIVED, NOT_YET, GONE };

/* Adds to `input`. */
enum arrival client_read(struct client *client, int64_t deadline_ms);
MUST_USE bool client_write(struct client *client, struct bytes data, int64_t deadline_ms);

/* Waits for the next byte, and leaves it unread. -1 if none comes. */
int client_peek(struct client *client, int64_t deadline_ms);
/* Takes `tls`, whether or not the handshake succeeds. */
MUST_USE bool client_start_tls(struct client *client, SSL *tls, int64_t deadline_ms);

bool client_has_left(const struct client *client);

/* Without `is_orderly`, TLS does not say goodbye, so that a cut response looks cut. */
void client_close(struct client *client, bool is_orderly);
