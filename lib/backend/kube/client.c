#include "backend/kube/client.h"

#include <stdlib.h>

#include "backend/kube/request.h"

enum { DEFAULT_SILENCE_MS = 15 * 1000 };

struct kube *kube_open(const struct kube_options *options, struct error *err)
{
    unsetenv("SSLKEYLOGFILE"); /* or libcurl writes the keys of every session there */
    CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (code != CURLE_OK) {
        error_set(err, REASON_CLUSTER_UNREACHABLE, "libcurl: %s", curl_easy_strerror(code));
        return NULL;
    }
    struct kube *kube = must_malloc(sizeof *kube);
    *kube = (struct kube){
        .silence_ms = options->silence_ms > 0 ? options->silence_ms : DEFAULT_SILENCE_MS,
        .auth = {.lock = PTHREAD_MUTEX_INITIALIZER, .config = &kube->config},
        .idle_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    if (!kube_config_load(&kube->pool, options, &kube->config, err))
        kube_close(&kube);
    else if (options->namespace)
        kube->config.namespace = pool_strdup(&kube->pool, options->namespace);
    return kube;
}

void kube_close(struct kube **kube)
{
    if (!*kube)
        return;
    for (size_t i = 0; i < (*kube)->idle_count; i++)
        curl_multi_cleanup((*kube)->idle[i]);
    pool_free(&(*kube)->auth.pool);
    pool_free(&(*kube)->pool);
    free(*kube);
    *kube = NULL;
    curl_global_cleanup();
}

const char *kube_server(const struct kube *kube)
{
    return kube->config.cluster.url;
}

const char *kube_namespace(const struct kube *kube)
{
    return kube->config.namespace;
}
