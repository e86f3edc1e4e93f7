/* The connection from a program, plain or under TLS. Deadlines are on the steady clock. */
#pragma once

#include <openssl/ssl.h>

#include "helper/egress/event.h"

enum { CLIENT_IDLE_MS = 30000 };

struct client {
    int fd; /* does not block */
    SSL *tls;
    struct buf input; /* read, and not used yet */
    bool is_cut;      /* a response was left unfinished, so TLS must not say goodbye */
};

enum arrival { ARRIVED, NOT_YET, GONE };

/* Adds to `input`. */
enum arrival client_read(struct client *client, int64_t deadline_ms);
MUST_USE bool client_write(struct client *client, struct bytes data, int64_t deadline_ms);
/* Takes what fits off the front of `data`, and never waits. After NOT_YET, offer the same again. */
enum arrival client_send(struct client *client, struct bytes *data);
/* The proxy's own answer to a request that it denied, or could not carry out. */
void client_refuse(struct client *client, const struct egress_event *event, int timeout_ms);

/* Waits for the next byte, and leaves it unread. -1 if none comes. */
int client_peek(struct client *client, int64_t deadline_ms);
/* Takes `tls`, whether or not the handshake succeeds. */
MUST_USE bool client_start_tls(struct client *client, SSL *tls, int64_t deadline_ms);

bool client_has_left(const struct client *client);
void client_close(struct client *client);
