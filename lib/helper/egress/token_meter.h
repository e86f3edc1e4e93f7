/* Counts one request, or one WebSocket, against its grant's max_tokens. What no server has reported
 * costs a token for each byte, which is the most that text can take. The count is in the account
 * and in the event at every moment, so a request that is cut off has paid. */
#pragma once

#include "helper/egress/proxy.h"
#include "helper/egress/reply.h"
#include "helper/egress/usage_scan.h"

/* Set `account` and `event`, and leave the rest zero. Without max_tokens, no call does anything. */
struct token_meter {
    struct account *account;
    struct egress_event *event;

    int64_t reserved;
    int64_t settled; /* what a WebSocket's earlier messages reported */
    int64_t sent;    /* bytes that no usage has covered yet */
    int64_t received;
    int64_t decoded;
    bool has_reply;
    bool is_opaque; /* the reply is no JSON, or cannot be decoded */
    size_t coding_count;
    struct decompressor decompressors[CODINGS_MAX]; /* in the order in which they are undone */
    struct usage_scan scan;
};

bool token_meter_is_on(const struct token_meter *meter);

enum token_turn { TOKENS_GRANTED, TOKENS_DENIED, TOKENS_NOT_YET };

/* A request starts only if the budget would outlast the longest replies to those in flight, so that
 * at most one goes past it. Waits up to `timeout_ms` for one of them to end. */
enum token_turn token_meter_admit(struct token_meter *meter, const struct http_request *request,
                                  int timeout_ms);
/* Denies in the event if nothing is left. */
MUST_USE bool token_meter_has_room(const struct token_meter *meter);

void token_meter_send(struct token_meter *meter, size_t len);
/* Once the reply's head is whole. */
void token_meter_begin_reply(struct token_meter *meter, const struct http_reply *reply);
void token_meter_receive(struct token_meter *meter, struct bytes data);
/* After each message from a WebSocket's server. Returns whether it reported a usage. */
bool token_meter_end_message(struct token_meter *meter);

/* Lets the next request start. May be called twice. */
void token_meter_close(struct token_meter *meter);
