/* Carrying an allowed request to its server and the response back, both as they come, within the
 * grant's budgets. */
#pragma once

#include "helper/egress/body.h"
#include "helper/egress/client.h"
#include "helper/egress/journal.h"
#include "helper/egress/range_check.h"

/* Set the members down to `entry`, and leave the rest zero. */
struct http_transfer {
    const struct proxy_server *proxy;
    struct client *client;
    struct upstream *upstream;
    struct range_checker *range_checker;
    struct account *account;
    const struct http_request *request;
    struct egress_event *event;
    struct journal_entry *entry;

    int64_t deadline_ms;
    struct body_reader body;
    struct secret_filter filter;
    struct buf outgoing; /* of the request's body, checked and not sent yet */
    int64_t sent;
    int64_t received;
    bool awaits_client;
    bool has_answered; /* the response's head is on its way, so no refusal can take its place */
    bool has_flushed_head;
    struct http_reply reply;
};

void transfer_free(struct http_transfer *transfer);

/* On success the end of the response is left in `reply.output`, so that the request can be put on
 * record before the program acts on it. On failure `event` says why. */
MUST_USE bool transfer_run(struct pool *pool, struct http_transfer *transfer);
MUST_USE bool transfer_flush(struct http_transfer *transfer);
