/* A request to the API server, tried again while that can help. */
#pragma once

#include "backend/kube/response.h"
#include "backend/kube/transfer.h"

#define RESPONSE_BYTES_MAX (32 * MIB)

/* Takes a successful answer's body as it comes. Failing ends the request. */
struct sink {
    bool (*take)(void *context, struct bytes piece, struct error *err);
    void *context;
};

struct call {
    struct kube *kube;
    const struct wait_limit *wait;
    const char *method; /* NULL: GET */
    const char *path;
    const json_t *body;
    struct sink sink; /* with one, a connection that fails is not tried again */

    struct response response;
    bool
        is_in_doubt; /* an earlier try, or the last, may have had an effect that was not reported */
};

void call_free(struct call *call);
#define AUTO_CALL CLEANUP(call_free)

/* Succeeds if there is an answer, whatever its status. */
MUST_USE bool call_send(struct call *call, struct error *err);
/* Succeeds if that answer is a success, and an object. */
MUST_USE bool call_has_object(const struct call *call, struct error *err);

/* What was tried so far. */
struct tries {
    unsigned failures; /* of the connection or the server */
    unsigned delays;   /* that the server asked for */
    unsigned refused;  /* the serial of the credentials that it refused */
};

/* These pause if another try is due, and say whether it is. They set `err` only to a cancellation.
 */
bool retry_after_failure(struct tries *tries, const struct transfer *transfer,
                         const struct wait_limit *wait, struct error *err);
bool retry_after_response(struct tries *tries, const struct transfer *transfer,
                          const struct response *response, const struct wait_limit *wait,
                          struct error *err);

/* Puts the server before the message, where the trouble is in reaching it. */
void blame_server(const struct kube *kube, struct error *err);
