/* One use of a connection to the API server: all that libcurl is told. */
#pragma once

#include <curl/curl.h>

#include "backend/kube/auth.h"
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
    struct kube *kube;
    struct pool pool;
    CURLM *multi;
    CURL *easy;
    struct strings headers; /* those that every request has */
    unsigned auth_serial;
    bool is_permanent; /* it failed in a way that another try will not mend */
    char curl_message[CURL_ERROR_SIZE];
};

/* For `path`, with credentials other than the `refused` ones. transfer_close follows regardless. */
MUST_USE bool transfer_open(struct kube_transfer *transfer, struct kube *kube,
                            const struct kube_wait *wait, const char *path, unsigned refused,
                            struct error *err);
/* Until libcurl is done, the connection falls silent, or the wait ends. */
MUST_USE bool transfer_run(struct kube_transfer *transfer, const struct kube_wait *wait,
                           struct error *err);
void transfer_close(struct kube_transfer *transfer);

#define SET(transfer, option, value) (curl_easy_setopt((transfer)->easy, option, value) == CURLE_OK)
/* At least one line, as an option takes them. The list lasts as long as the transfer. */
struct curl_slist *transfer_list(struct kube_transfer *transfer, const struct strings *lines);

MUST_USE bool fail_silent(const struct kube *kube, struct error *err);
