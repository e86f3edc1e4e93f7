/* The record of a request. The runner is told of each once, even if the run's end cuts it off. */
#pragma once

#include <stdio.h>
#include <sys/queue.h>

#include "helper/egress/protocol.h"

enum http_status {
    HTTP_SWITCHING_PROTOCOLS = 101,
    HTTP_OK = 200,
    HTTP_NO_CONTENT = 204,
    HTTP_PARTIAL_CONTENT = 206,
    HTTP_NOT_MODIFIED = 304,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_BAD_GATEWAY = 502,
    HTTP_UNAVAILABLE = 503,
};

/* Cuts it to fit. */
#define SET_TEXT(array, text) snprintf(array, sizeof(array), "%.*s", (int)sizeof(array) - 1, text)

/* With a `rule` it is a denial, and without one a failure. The first cause stays. */
void event_end(struct egress_event *event, enum http_status status, const char *rule,
               const char *format, ...) PRINTF_LIKE(4, 5);

/* Before a denial that a `field` of the event's capability could lift. */
void event_blame_capability(struct egress_event *event, const char *field);

bool event_has_ended(const struct egress_event *event);

#define deny(event, rule, ...) (event_end(event, HTTP_FORBIDDEN, rule, __VA_ARGS__), false)
#define deny_malformed(event, ...) \
    (event_end(event, HTTP_BAD_REQUEST, "protocol", __VA_ARGS__), false)
#define fail_upstream(event, ...) (event_end(event, HTTP_BAD_GATEWAY, NULL, __VA_ARGS__), false)

/* A request that has begun, and that the runner has not been told of. */
struct journal_entry {
    struct egress_event event;
    bool is_open;
    int64_t opened_at_ms;
    LIST_ENTRY(journal_entry) link;
};

/* Keeps `event` as what to tell if the request never ends. `entry` starts zeroed. */
void journal_update(struct journal_entry *entry, const struct egress_event *event);
/* Tells the runner, and closes `entry` unless that is NULL. */
void journal_report(struct journal_entry *entry, const struct egress_event *event);
/* Closes `entry`, which need not be open, and tells nothing. */
void journal_withdraw(struct journal_entry *entry);

/* Reports what is open. From then on every other call blocks, so nothing goes on unrecorded. */
void journal_close(void);
