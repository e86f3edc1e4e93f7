/* A request to the API server, tried again while that can help. */
#pragma once

#include "backend/kube/response.h"
#include "backend/kube/transfer.h"

struct kube_call {
    struct kube *kube;
    const struct kube_wait *wait;
    const char *method; /* NULL: GET */
    const json_t *body;
    struct buf path;

    /* If set, this takes a successful answer's body as it comes, and ends the call by failing. A
     * connection that fails is then not tried again. */
    bool (*take_body)(void *context, struct bytes piece, struct error *err);
    void *context;

    struct kube_response response;
    bool is_in_doubt; /* some try may have had an effect that was not reported */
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

/* These say whether another try is due, and pause first. They set `err` only to a cancellation. */
bool retry_after_failure(struct kube_retries *tries, const struct kube_transfer *transfer,
                         const struct kube_wait *wait, struct error *err);
bool retry_after_response(struct kube_retries *tries, const struct kube_transfer *transfer,
                          const struct kube_response *response, const struct kube_wait *wait,
                          struct error *err);

/* Puts the server before the message, where the trouble is in reaching it. */
void blame_server(const struct kube *kube, struct error *err);
