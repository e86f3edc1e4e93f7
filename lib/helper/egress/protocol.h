/* What a runner and its proxy, sbx-egress, say to each other.
 *
 * The runner starts sbx-egress with no arguments, an empty environment, and one end of a channel as
 * descriptor CHANNEL_FD. Nothing else carries configuration or credentials.
 *
 *   runner                                       proxy
 *   channel_send_setup                      ->   makes or adopts a CA, locks itself down
 *   channel_await_ready                     <-   the CA's certificate, or why it cannot serve
 *   MESSAGE_LISTENER, MESSAGE_CONNECTION    ->   serves the socket that comes with each
 *   channel_next_event, whenever readable   <-   one event as each request ends
 *   shutdown(2), or the runner's death      ->   events for unfinished requests; exits
 *
 * With `only_makes_authority` it answers with a new CA's certificate and key, and exits.
 * A proxy whose events are not read stalls, so no request goes unrecorded. */
#pragma once

#include "contract/policy/host.h"
#include "contract/policy/policy.h"
#include "core/os/packet.h"
#include "sandbox/jail/endpoint.h"

enum { CHANNEL_FD = 3 };
enum { PORT_OF_HTTP = 80, PORT_OF_HTTPS = 443 };

enum channel_message {
    MESSAGE_LISTENER = PACKET_NONE + 1, /* at an endpoint; at most ENDPOINTS_MAX of these */
    MESSAGE_CONNECTION, /* a stream of a struct ip_endpoint, and then what a client sent there */
    MESSAGE_SETUP_PART,
    MESSAGE_SETUP_END,
    MESSAGE_READY,
    MESSAGE_FAILURE,
    MESSAGE_EVENT,
};

struct egress_credential {
    const char *value; /* NULL: the grant has none, or the program is given the value itself */
    /* Letters, digits, - and _. It holds the word "placeholder", so scans take it for no secret. */
    const char *placeholder;
    /* Where the placeholder is swapped. */
    const char *header;
    const char *query;
};

struct egress_grant {
    const char *name;
    struct http_rules http;
    struct egress_credential credential;
};

struct egress_grants {
    struct egress_grant *items;
    size_t count;
};

/* From the runner's variables. Each may be NULL. */
struct egress_environment {
    const char *https_proxy;
    const char *http_proxy;
    const char *no_proxy;
    const char *ca_file;
};

/* All that a proxy is told. */
struct egress_setup {
    struct egress_grants grants;
    struct egress_grants offers; /* not held, but a denial may name one as what is missing */
    struct egress_policy egress;
    struct data_loss_policy data_loss;
    const char *authority; /* PEM: a CA's certificate, and then its key. NULL: it makes one */
    bool only_makes_authority;
    struct egress_environment environment;
};

/* Each text is printable ASCII, cut to fit, and empty where it is not known. None holds a query
 * string, a header or a body. */
struct egress_event {
    bool is_allowed;          /* false also for a request that a budget cut short */
    bool has_masked_head;     /* a credential was masked in the response's headers */
    int status;               /* what the program was answered; 0: nothing yet */
    int64_t bytes;            /* of both bodies */
    int64_t tokens;           /* counted against max_tokens */
    int64_t estimated_tokens; /* those of them that the server did not report */
    int64_t began_at_ms;      /* if 0, it is set as it is reported */
    char host[264];           /* with its port, unless that is the scheme's own */
    char address[48];         /* the one connected to, or refused */
    char method[16];
    char path[256];
    char capability[132]; /* the one that it was held against */
    char rule[144];       /* allowed: the capability; denied: as "methods" or "deny:NAME" */
    char field[192];      /* denied: what would allow it, as "capabilities.NAME.max_requests" */
    char detail[512];     /* one sentence, if it was denied or failed */
    char data_loss[72];   /* the first kind of sensitive data found in the request */
    char unswapped[132];  /* a capability whose placeholder went out as it is */
};

json_t *setup_to_json(const struct egress_setup *setup);
/* `out` points into `doc`. */
MUST_USE bool setup_from_json(struct pool *pool, json_t *doc, struct egress_setup *out,
                              struct error *err);

/* Both ends close on exec. */
MUST_USE bool channel_open(int *runner_end, int *proxy_end, struct error *err);

/* The runner's side. */
MUST_USE bool channel_send_setup(int channel, const struct egress_setup *setup, struct error *err);
/* Blocks, so poll first to keep a deadline. Appends the answer, which is PEM. */
MUST_USE bool channel_await_ready(int channel, struct buf *certificate, struct error *err);

enum channel_news { CHANNEL_EVENT, CHANNEL_QUIET, CHANNEL_CLOSED };

/* Never blocks. */
enum channel_news channel_next_event(int channel, struct egress_event *event);

/* The proxy's side. */
MUST_USE bool channel_await_setup(int channel, struct pool *pool, struct egress_setup *setup,
                                  struct error *err);
MUST_USE bool channel_send_event(int channel, const struct egress_event *event);
