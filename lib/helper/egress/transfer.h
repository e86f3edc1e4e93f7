/* Carrying an allowed request to its server and the response back, both as they come, within the
 * grant's budgets. */
#pragma once

#include "helper/egress/client.h"
#include "helper/egress/reply.h"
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
    struct http_reply reply;
};

/* Puts the request on record too. Returns whether the connection can take another. */
bool transfer_forward(struct client *client, struct upstream *upstream, struct account *account,
                      const struct http_request *request, struct egress_event *event);

/* range_check.c: for a reply whose head is whole. REFLECTION_NONE at once if it is no part. */
enum reflection range_check(const struct http_transfer *transfer);
