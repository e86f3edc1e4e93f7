#include "backend/kube/transfer.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/units.h"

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

/* What killed one connection without a word, such as a NAT that forgot it, took the others too. */
static void drop_idle_connections(struct kube *kube)
{
    pthread_mutex_lock(&kube->idle_lock);
    while (kube->idle_count > 0)
        curl_multi_cleanup(kube->idle[--kube->idle_count]);
    pthread_mutex_unlock(&kube->idle_lock);
}

static bool is_loopback(const char *host)
{
    return strcmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
           (starts_with(host, "127.") && !host[strspn(host, "0123456789.")]);
}

/* As Go chooses, which libcurl would do otherwise. Empty for none. */
static const char *proxy_from_env(const struct kube_cluster *cluster)
{
    const char *proxy = getenv(cluster->is_https ? "HTTPS_PROXY" : "HTTP_PROXY");
    if (!proxy || !*proxy)
        proxy = getenv(cluster->is_https ? "https_proxy" : "http_proxy");
    return proxy && !is_loopback(cluster->host) ? proxy : "";
}

static bool set_proxy(struct kube_transfer *transfer, const struct kube_cluster *cluster)
{
    const char *proxy = cluster->proxy_url ? cluster->proxy_url : proxy_from_env(cluster);
    if (starts_with(proxy, "socks5:")) /* so that the proxy resolves the name */
        proxy = pool_printf(&transfer->pool, "socks5h%s", strchr(proxy, ':'));
    return SET(transfer, CURLOPT_PROXY, proxy) && SET(transfer, CURLOPT_HTTPPROXYTUNNEL, 1L) &&
           SET(transfer, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L) &&
           (!cluster->proxy_url || SET(transfer, CURLOPT_NOPROXY, ""));
}

struct curl_slist *transfer_list(struct kube_transfer *transfer, const struct strings *lines)
{
    struct curl_slist *nodes = pool_alloc(&transfer->pool, lines->count, sizeof *nodes);
    for (size_t i = 0; i < lines->count; i++)
        nodes[i] = (struct curl_slist){pool_strdup(&transfer->pool, lines->items[i]),
                                       i + 1 < lines->count ? &nodes[i + 1] : NULL};
    return nodes;
}

/* libcurl verifies the URL's name, so tls-server-name goes there, and the address beside it. */
static bool set_address(struct kube_transfer *transfer, const struct kube_cluster *cluster,
                        const char *path)
{
    struct pool *pool = &transfer->pool;
    const char *name = cluster->tls_server_name;
    if (!name || !cluster->is_https)
        return SET(transfer, CURLOPT_URL, pool_printf(pool, "%s%s", cluster->url, path));
    if (strchr(name, ':'))
        name = pool_printf(pool, "[%s]", name);
    const char *route = pool_printf(pool, "::%s:%s", cluster->host, cluster->port);
    return SET(transfer, CURLOPT_CONNECT_TO,
               transfer_list(transfer, &(struct strings){&route, 1})) &&
           SET(transfer, CURLOPT_URL,
               pool_printf(pool, "https://%s:%s%s%s", name, cluster->port, cluster->prefix, path));
}

static bool set_pem(struct kube_transfer *transfer, CURLoption option, struct bytes pem)
{
    struct curl_blob blob = {(void *)pem.data, pem.len, CURL_BLOB_COPY};
    return curl_easy_setopt(transfer->easy, option, &blob) == CURLE_OK;
}

static bool set_tls(struct kube_transfer *transfer, const struct kube_cluster *cluster,
                    const struct kube_auth *auth)
{
    /* The blob alone would leave the system's directory of authorities trusted too. */
    if (cluster->ca.data &&
        !(set_pem(transfer, CURLOPT_CAINFO_BLOB, cluster->ca) &&
          SET(transfer, CURLOPT_CAINFO, NULL) && SET(transfer, CURLOPT_CAPATH, NULL)))
        return false;
    if (cluster->skips_verification &&
        !(SET(transfer, CURLOPT_SSL_VERIFYPEER, 0L) && SET(transfer, CURLOPT_SSL_VERIFYHOST, 0L)))
        return false;
    if (auth->certificate.data && !(set_pem(transfer, CURLOPT_SSLCERT_BLOB, auth->certificate) &&
                                    set_pem(transfer, CURLOPT_SSLKEY_BLOB, auth->key)))
        return false;
    return SET(transfer, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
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

bool transfer_open(struct kube_transfer *transfer, struct kube *kube, const struct kube_wait *wait,
                   const char *path, unsigned refused, struct error *err)
{
    const struct kube_cluster *cluster = &kube->config.cluster;
    struct kube_auth auth;
    *transfer = (struct kube_transfer){.kube = kube};
    if (!auth_cache_get(&kube->auth, wait, refused, &transfer->pool, &auth, err))
        return false;
    transfer->auth_serial = auth.serial;
    add_headers(transfer, &kube->config, &auth);

    transfer->multi = take_multi(kube);
    transfer->easy = curl_easy_init();
    bool ok = transfer->multi && transfer->easy && SET(transfer, CURLOPT_NOSIGNAL, 1L) &&
              SET(transfer, CURLOPT_ERRORBUFFER, transfer->curl_message) &&
              SET(transfer, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
              SET(transfer, CURLOPT_TCP_KEEPALIVE, 1L) && set_address(transfer, cluster, path) &&
              set_proxy(transfer, cluster) && set_tls(transfer, cluster, &auth);
    return ok || fail(err, REASON_CLUSTER_UNREACHABLE,
                      "libcurl refused a setting; sbx needs 7.80 or later, built with OpenSSL");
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

bool transfer_run(struct kube_transfer *transfer, const struct kube_wait *wait, struct error *err)
{
    struct kube *kube = transfer->kube;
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

void transfer_close(struct kube_transfer *transfer)
{
    if (transfer->multi && transfer->easy)
        (void)curl_multi_remove_handle(transfer->multi, transfer->easy);
    curl_easy_cleanup(transfer->easy);
    if (transfer->multi)
        return_multi(transfer->kube, transfer->multi);
    pool_free(&transfer->pool);
    *transfer = (struct kube_transfer){0};
}
