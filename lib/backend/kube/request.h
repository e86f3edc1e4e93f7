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

struct kube_call {
    struct kube *kube;
    const struct wait_limit *wait;
    const char *method; /* NULL: GET */
    const char *path;
    const json_t *body;
    struct sink sink; /* with one, a connection that fails is not tried again */

    struct kube_response response;
    bool
        is_in_doubt; /* an earlier try, or the last, may have had an effect that was not reported */
};

void call_free(struct kube_call *call);
#define AUTO_CALL CLEANUP(call_free)

/* Succeeds if there is an answer, whatever its status. */
MUST_USE bool call_send(struct kube_call *call, struct error *err);
/* Succeeds if that answer is a success, and an object. */
MUST_USE bool call_has_object(const struct kube_call *call, struct error *err);

/* What was tried so far. */
struct kube_retries {
    unsigned failures; /* of the connection or the server */
    unsigned delays;   /* that the server asked for */
    unsigned refused;  /* the serial of the credentials that it refused */
};

/* These pause if another try is due, and say whether it is. They set `err` only to a cancellation.
 */
bool retry_after_failure(struct kube_retries *tries, const struct kube_transfer *transfer,
                         const struct wait_limit *wait, struct error *err);
bool retry_after_response(struct kube_retries *tries, const struct kube_transfer *transfer,
                          const struct kube_response *response, const struct wait_limit *wait,
                          struct error *err);

/* Puts the server before the message, where the trouble is in reaching it. */
void blame_server(const struct kube *kube, struct error *err);
