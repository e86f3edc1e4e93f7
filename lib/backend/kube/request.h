/* A request to the API server, tried again while that can help. Each try is a transfer. */
#pragma once

#include <curl/curl.h>

#include "backend/kube/auth.h"
#include "backend/kube/response.h"
#include "backend/kube/wait.h"

enum { KUBE_IDLE_MAX = 16 };

struct kube {
    struct pool pool;
    struct kube_config config;
    struct kube_auth_cache auth;
    int64_t silence_ms;

    pthread_mutex_t idle_lock;
    CURLM *idle[KUBE_IDLE_MAX]; /* each keeps a connection open, for one thread at a time */
    size_t idle_count;
};

struct kube_transfer {
    struct pool pool;
    CURLM *multi;
    CURL *easy;
    struct strings headers;
    unsigned auth_serial;
    bool has_bad_option; /* libcurl refused one, so the transfer does not run */
    bool is_permanent;   /* it failed in a way that another try will not mend */
    unsigned sends;      /* libcurl sends again by itself when a reused connection turns out dead */
    struct error refusal; /* of the body, by us */
    char curl_message[CURL_ERROR_SIZE];
};

#define SET(transfer, option, value) \
    ((transfer)->has_bad_option |= curl_easy_setopt((transfer)->easy, option, value) != CURLE_OK)

struct kube_call {
    struct kube *kube;
    const struct kube_wait *wait;
    const char *method; /* NULL: GET */
    const json_t *body;
    struct buf path;
    bool has_own_connection; /* so it leaves the idle ones to other calls */

    /* If set, this takes a successful answer's body as it comes, and ends the call by failing. A
     * connection that fails is then not tried again. */
    bool (*take_body)(void *context, struct bytes piece, struct error *err);
    void *context;

    struct kube_response response;
    bool is_in_doubt; /* some try may have had an effect that was not reported */

    struct kube_transfer transfer; /* the current try */
    unsigned failures;             /* of the connection or the server */
    unsigned delays;               /* that the server asked for */
    unsigned refused_serial;       /* of the credentials that it refused */
};

void call_free(struct kube_call *call);
#define AUTO_CALL CLEANUP(call_free)

/* Succeeds if there is an answer, whatever its status. */
MUST_USE bool call_send(struct kube_call *call, struct error *err);
/* Succeeds if that answer is a success, and an object. */
MUST_USE bool call_has_object(const struct kube_call *call, struct error *err);

/* The steps of call_send, which a WebSocket takes too. */

/* Drops the try before, if there was one. */
MUST_USE bool transfer_open(struct kube_call *call, struct error *err);
/* Until libcurl is done, the connection falls silent, or the wait ends. */
MUST_USE bool transfer_run(struct kube_call *call, struct error *err);
void transfer_close(struct kube_call *call);

/* These say whether another try is due, and pause first. They set `err` only to a cancellation. */
bool retry_after_failure(struct kube_call *call, struct error *err);
bool retry_after_response(struct kube_call *call, struct error *err);

MUST_USE bool fail_silent(const struct kube *kube, struct error *err);
/* Puts the server before the message, where the trouble is in reaching it. */
void blame_server(const struct kube *kube, struct error *err);
