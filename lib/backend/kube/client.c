/* The connections to the API server, and one use of one: all that libcurl is told. */
#include "backend/kube/client.h"

#include <stdlib.h>
#include <string.h>

#include "backend/kube/request.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/units.h"

enum { DEFAULT_SILENCE_MS = 15 * 1000 };

static CURLM *take_multi(struct kube *kube)
{
    pthread_mutex_lock(&kube->idle_lock);
    CURLM *multi = kube->idle_count > 0 ? kube->idle[--kube->idle_count] : NULL;
    pthread_mutex_unlock(&kube->idle_lock);
    return multi ? multi : curl_multi_init();
}

static void return_multi(struct kube *kube, CURLM *multi)
{
    pthread_mutex_lock(&kube->idle_lock);
    bool has_room = kube->idle_count < KUBE_IDLE_MAX;
    if (has_room)
        kube->idle[kube->idle_count++] = multi;
    pthread_mutex_unlock(&kube->idle_lock);
    if (!has_room)
        curl_multi_cleanup(multi);
}

static void drop_idle_connections(struct kube *kube)
{
    pthread_mutex_lock(&kube->idle_lock);
    while (kube->idle_count > 0)
        curl_multi_cleanup(kube->idle[--kube->idle_count]);
    pthread_mutex_unlock(&kube->idle_lock);
}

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
    drop_idle_connections(*kube);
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

static bool is_loopback(const char *host)
{
    return strcmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
           (starts_with(host, "127.") && !host[strspn(host, "0123456789.")]);
}

static void set_proxy(struct kube_transfer *transfer, const struct kube_cluster *cluster)
{
    /* From the environment as Go chooses, which libcurl would do otherwise. */
    const char *proxy = getenv(cluster->is_https ? "HTTPS_PROXY" : "HTTP_PROXY");
    if (!proxy || !*proxy)
        proxy = getenv(cluster->is_https ? "https_proxy" : "http_proxy");
    if (!proxy || is_loopback(cluster->host))
        proxy = "";
    if (cluster->proxy_url) {
        proxy = cluster->proxy_url;
        SET(transfer, CURLOPT_NOPROXY, "");
    }
    if (starts_with(proxy, "socks5:")) /* so that the proxy resolves the name */
        proxy = pool_printf(&transfer->pool, "socks5h%s", strchr(proxy, ':'));
    SET(transfer, CURLOPT_PROXY, proxy);
    SET(transfer, CURLOPT_HTTPPROXYTUNNEL, 1L);
    SET(transfer, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
}

/* At least one line, as an option takes them. */
static struct curl_slist *curl_list(struct pool *pool, const struct strings *lines)
{
    struct curl_slist *nodes = pool_alloc(pool, lines->count, sizeof *nodes);
    for (size_t i = 0; i < lines->count; i++)
        nodes[i] = (struct curl_slist){pool_strdup(pool, lines->items[i]),
                                       i + 1 < lines->count ? &nodes[i + 1] : NULL};
    return nodes;
}

/* libcurl verifies the URL's name, so tls-server-name goes there, and the address beside it. */
static void set_address(struct kube_transfer *transfer, const struct kube_cluster *cluster,
                        const char *path)
{
    struct pool *pool = &transfer->pool;
    const char *url = cluster->url;
    const char *name = cluster->tls_server_name;
    if (name && cluster->is_https) {
        const char *route = pool_printf(pool, "::%s:%s", cluster->host, cluster->port);
        SET(transfer, CURLOPT_CONNECT_TO, curl_list(pool, &(struct strings){&route, 1}));
        if (strchr(name, ':'))
            name = pool_printf(pool, "[%s]", name);
        url = pool_printf(pool, "https://%s:%s%s", name, cluster->port, cluster->prefix);
    }
    SET(transfer, CURLOPT_URL, pool_printf(pool, "%s%s", url, path));
}

static void set_pem(struct kube_transfer *transfer, CURLoption option, struct bytes pem)
{
    struct curl_blob blob = {(void *)pem.data, pem.len, CURL_BLOB_COPY};
    SET(transfer, option, &blob);
}

static void set_tls(struct kube_transfer *transfer, const struct kube_cluster *cluster,
                    const struct kube_auth *auth)
{
    SET(transfer, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    if (cluster->ca.data) {
        set_pem(transfer, CURLOPT_CAINFO_BLOB, cluster->ca);
        /* The blob alone would leave the system's directory of authorities trusted too. */
        SET(transfer, CURLOPT_CAINFO, NULL);
        SET(transfer, CURLOPT_CAPATH, NULL);
    }
    if (cluster->skips_verification) {
        SET(transfer, CURLOPT_SSL_VERIFYPEER, 0L);
        SET(transfer, CURLOPT_SSL_VERIFYHOST, 0L);
    }
    if (auth->certificate.data) {
        set_pem(transfer, CURLOPT_SSLCERT_BLOB, auth->certificate);
        set_pem(transfer, CURLOPT_SSLKEY_BLOB, auth->key);
    }
}

static void add_headers(struct kube_transfer *transfer, const struct kube_config *config,
                        const struct kube_auth *auth)
{
    struct pool *pool = &transfer->pool;
    struct strings *headers = &transfer->headers;
    const struct kube_cluster *cluster = &config->cluster;
    bool is_usual_port = strcmp(cluster->port, cluster->is_https ? "443" : "80") == 0;
    strings_add(pool, headers,
                is_usual_port ? pool_printf(pool, "Host: %s", cluster->host)
                              : pool_printf(pool, "Host: %s:%s", cluster->host, cluster->port));
    strings_add(pool, headers, "User-Agent: sbx/" SBX_VERSION);
    strings_add(pool, headers, "Accept: application/json");
    if (auth->authorization)
        strings_add(pool, headers, pool_printf(pool, "Authorization: %s", auth->authorization));
    strings_add_all(pool, headers, &config->user.impersonation);
}

bool transfer_open(struct kube_call *call, struct error *err)
{
    struct kube *kube = call->kube;
    struct kube_transfer *transfer = &call->transfer;
    struct kube_auth auth;
    transfer_close(call);
    response_free(&call->response);
    if (!auth_cache_get(&kube->auth, call->wait, call->refused_serial, &transfer->pool, &auth, err))
        return false;
    transfer->auth_serial = auth.serial;
    add_headers(transfer, &kube->config, &auth);

    transfer->multi = call->has_own_connection ? curl_multi_init() : take_multi(kube);
    transfer->easy = curl_easy_init();
    if (!transfer->multi || !transfer->easy)
        out_of_memory();
    SET(transfer, CURLOPT_NOSIGNAL, 1L);
    SET(transfer, CURLOPT_ERRORBUFFER, transfer->curl_message);
    SET(transfer, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    SET(transfer, CURLOPT_TCP_KEEPALIVE, 1L);
    set_address(transfer, &kube->config.cluster, call->path.data);
    set_proxy(transfer, &kube->config.cluster);
    set_tls(transfer, &kube->config.cluster, &auth);
    return true;
}

bool fail_silent(const struct kube *kube, struct error *err)
{
    return fail(err, REASON_CLUSTER_UNREACHABLE, "the connection was silent for %s",
                quantity_format(kube->silence_ms, UNIT_MILLISECONDS).text);
}

static bool check_outcome(struct kube_transfer *transfer, struct error *err)
{
    int more;
    const CURLMsg *message = curl_multi_info_read(transfer->multi, &more);
    CURLcode code = message ? message->data.result : CURLE_FAILED_INIT;
    if (code == CURLE_OK)
        return true;
    transfer->is_permanent = code == CURLE_PEER_FAILED_VERIFICATION ||
                             code == CURLE_SSL_CERTPROBLEM || code == CURLE_SSL_CACERT_BADFILE ||
                             code == CURLE_WRITE_ERROR;
    return fail(err, code == CURLE_SSL_CERTPROBLEM ? REASON_FORBIDDEN : REASON_CLUSTER_UNREACHABLE,
                "%s", *transfer->curl_message ? transfer->curl_message : curl_easy_strerror(code));
}

static int64_t bytes_moved(CURL *easy)
{
    curl_off_t sent = 0;
    curl_off_t received = 0;
    long headers = 0;
    (void)curl_easy_getinfo(easy, CURLINFO_SIZE_UPLOAD_T, &sent);
    (void)curl_easy_getinfo(easy, CURLINFO_SIZE_DOWNLOAD_T, &received);
    (void)curl_easy_getinfo(easy, CURLINFO_HEADER_SIZE, &headers);
    return sent + received + headers;
}

bool transfer_run(struct kube_call *call, struct error *err)
{
    struct kube *kube = call->kube;
    const struct kube_wait *wait = call->wait;
    struct kube_transfer *transfer = &call->transfer;
    SET(transfer, CURLOPT_HTTPHEADER, curl_list(&transfer->pool, &transfer->headers));
    transfer->is_permanent = transfer->has_bad_option;
    if (transfer->has_bad_option)
        return fail(err, REASON_CLUSTER_UNREACHABLE,
                    "libcurl refused a setting; sbx needs 7.80 or later, built with OpenSSL");

    int64_t moved = 0;
    int64_t silent_at_ms = steady_ms() + kube->silence_ms;
    CURLMcode code = curl_multi_add_handle(transfer->multi, transfer->easy);
    while (code == CURLM_OK && wait_may_continue(wait, err)) {
        int running = 0;
        code = curl_multi_perform(transfer->multi, &running);
        if (code != CURLM_OK)
            break;
        if (!running)
            return check_outcome(transfer, err);
        if (bytes_moved(transfer->easy) != moved) {
            moved = bytes_moved(transfer->easy);
            silent_at_ms = steady_ms() + kube->silence_ms;
        } else if (steady_ms() >= silent_at_ms) {
            /* Whatever killed it without a word, such as a NAT, took the others too. */
            drop_idle_connections(kube);
            return fail_silent(kube, err);
        }
        struct curl_waitfd stop = {wait->stop_fd ? *wait->stop_fd : -1, CURL_WAIT_POLLIN, 0};
        code = curl_multi_poll(transfer->multi, &stop, stop.fd >= 0,
                               wait_timeout(wait, silent_at_ms), NULL);
    }
    transfer->is_permanent = true;
    if (code != CURLM_OK)
        error_set(err, REASON_CLUSTER_UNREACHABLE, "libcurl: %s", curl_multi_strerror(code));
    return false;
}

void transfer_close(struct kube_call *call)
{
    struct kube_transfer *transfer = &call->transfer;
    if (transfer->easy) {
        (void)curl_multi_remove_handle(transfer->multi, transfer->easy);
        curl_easy_cleanup(transfer->easy);
        if (call->has_own_connection)
            curl_multi_cleanup(transfer->multi);
        else
            return_multi(call->kube, transfer->multi);
    }
    pool_free(&transfer->pool);
    *transfer = (struct kube_transfer){0};
}
