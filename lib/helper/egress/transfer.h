/* Carrying an allowed request to its server and the response back, both as they come, within the
 * grant's budgets. */
#pragma once

#include "helper/egress/client.h"
#include "helper/egress/reply.h"
#include "helper/egress/token_meter.h"
#include "helper/egress/upstream.h"

struct http_transfer {
    struct client *client;
    struct upstream *upstream;
    struct account *account;
    const struct http_request *request;
    struct egress_event *event;

    struct journal_entry entry;
    int64_t deadline_ms;
    int64_t active_ms; /* when either side last had something */
    struct body_reader body;
    struct secret_filter filter;
    struct buf outgoing; /* of the request's body, checked and not sent yet */
    int64_t sent;
    int64_t received;
    bool awaits_client;
    bool has_answered; /* the response's head is on its way, so no refusal can take its place */
    bool has_flushed_head;
    bool has_ended_early; /* the response is whole, while the request's body is not */
    bool is_draining;     /* the program has left, and the response is read on for its usage */
    struct http_reply reply;
    struct token_meter meter;
};

/* Puts the request on record too. Returns whether the connection can take another. */
bool transfer_forward(struct client *client, struct upstream *upstream, struct account *account,
                      const struct http_request *request, struct egress_event *event);

/* For the files that carry a part of a transfer. Each returns false if that has ended, and the
 * event says why. `context` is the transfer. */
MUST_USE bool transfer_is_in_time(const struct http_transfer *transfer);
MUST_USE bool transfer_lose_client(struct http_transfer *transfer);
MUST_USE bool transfer_flush(struct http_transfer *transfer);
/* Adds `count` bytes to `moved`, which `budget` bounds. */
MUST_USE bool transfer_charge(struct http_transfer *transfer, enum http_budget budget,
                              int64_t *moved, size_t count);
MUST_USE bool transfer_is_unreflected(struct http_transfer *transfer, enum reflection verdict);
MUST_USE bool transfer_take_line(void *context, struct bytes line);
MUST_USE bool transfer_take_body(void *context, struct bytes data);

/* upgrade.c: a WebSocket's request and all that follows, as the upstream's `use_connection`. */
MUST_USE bool upgrade_run(void *context);
/* websocket.c: until either side ends it. `first` came with the response's head. */
MUST_USE bool websocket_relay(struct http_transfer *transfer, struct bytes first);

/* range_check.c: for a reply whose head is whole. REFLECTION_NONE at once if it is no part. */
enum reflection range_check(const struct http_transfer *transfer);
