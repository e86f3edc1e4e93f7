/* A kubeconfig's cluster, and the kinds of field that it shares with a user. */
#include <curl/curl.h>
#include <string.h>

#include "backend/kube/config.h"
#include "core/base/base64.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/file_load.h"

bool kube_read_text(const struct node *object, const char *key, const char **out, struct error *err)
{
    const char *text = "";
    if (!read_text(FIELD(object, key), &text, err))
        return false;
    if (*text)
        *out = text;
    return true;
}

bool kube_is_header_text(const char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == '\x7f')
            return false;
    return true;
}

const char *kube_entry_path(struct pool *pool, const struct node *entry, const char *path)
{
    return *path == '/' ? path : path_join(pool, path_dirname(pool, node_root(entry)->file), path);
}

bool kube_entry_pem(struct pool *pool, const struct node *entry, const char *key, struct bytes *out,
                    struct error *err)
{
    struct node data = node_get(entry, pool_printf(pool, "%s-data", key));
    struct bytes encoded = {0};
    const char *path = NULL;
    if (!kube_read_text(entry, key, &path, err) || !read_bytes(&data, &encoded, err))
        return false;
    if (!path && encoded.len == 0)
        return true;
    if (path && encoded.len > 0)
        return fail_at(&data, err, REASON_BAD_INPUT, "give this or \"%s\", not both", key);

    AUTO_BUF struct buf pem = {0};
    const struct node source = path ? node_get(entry, key) : data;
    if (path &&
        !file_load("the file", kube_entry_path(pool, entry, path), KUBE_FILE_MAX, &pem, err))
        return fail_in_node(&source, err);
    if (!path && !base64_decode(encoded, &pem))
        return fail_at(&source, err, REASON_BAD_INPUT, "not valid base64");
    if (!strstr(buf_text(&pem), "-----BEGIN "))
        return fail_at(&source, err, REASON_BAD_INPUT, "not in PEM form%s",
                       is_utf8_text(buf_bytes(&pem)) ? "" : ": " NOT_UTF8_TEXT);
    *out = buf_keep(&pem, pool);
    return true;
}

static void release_url(void *url)
{
    curl_url_cleanup(url);
}

/* "" if there is no such part. */
static char *url_part(struct pool *pool, CURLU *url, CURLUPart part)
{
    char *text = NULL;
    (void)curl_url_get(url, part, &text, part == CURLUPART_PORT ? CURLU_DEFAULT_PORT : 0);
    char *kept = pool_strdup(pool, text ? text : "");
    curl_free(text);
    return kept;
}

bool kube_cluster_locate(struct pool *pool, const char *url, struct kube_cluster *cluster,
                         struct error *err)
{
    CURLU *parsed = pool_adopt(pool, curl_url(), release_url);
    bool is_url = parsed && curl_url_set(parsed, CURLUPART_URL, url, CURLU_DISALLOW_USER) == 0;
    const char *scheme = is_url ? url_part(pool, parsed, CURLUPART_SCHEME) : "";
    cluster->is_https = strcmp(scheme, "https") == 0;
    if (!cluster->is_https && strcmp(scheme, "http") != 0)
        return fail(err, REASON_BAD_INPUT, "expected a URL such as https://host:6443");

    char *prefix = url_part(pool, parsed, CURLUPART_PATH);
    for (size_t len = strlen(prefix); len > 0 && prefix[len - 1] == '/'; len--)
        prefix[len - 1] = '\0';
    cluster->prefix = prefix;
    cluster->host = url_part(pool, parsed, CURLUPART_HOST);
    cluster->port = url_part(pool, parsed, CURLUPART_PORT);
    cluster->url = pool_printf(pool, "%s://%s:%s%s", scheme, cluster->host, cluster->port, prefix);
    return kube_is_header_text(cluster->url) ||
           fail(err, REASON_BAD_INPUT, "a URL cannot hold a control character");
}

static bool read_server(struct pool *pool, const struct node *entry, struct kube_cluster *out,
                        struct error *err)
{
    struct node server = node_get(entry, "server");
    const char *url = "";
    if (!read_required(&server, err) || !read_text(&server, &url, err))
        return false;
    bool has_tls_settings = out->ca.data || out->skips_verification;
    if (!strstr(url, "://"))
        url = pool_printf(pool, "%s://%s", has_tls_settings ? "https" : "http", url);
    return kube_cluster_locate(pool, url, out, err) || fail_in_node(&server, err);
}

static bool read_route(const struct node *cluster, struct kube_cluster *out, struct error *err)
{
    if (!kube_read_text(cluster, "tls-server-name", &out->tls_server_name, err) ||
        !kube_read_text(cluster, "proxy-url", &out->proxy_url, err))
        return false;
    if (out->tls_server_name && !is_word(out->tls_server_name, "-._:"))
        return fail_at(FIELD(cluster, "tls-server-name"), err, REASON_BAD_INPUT,
                       "expected a host name or an address");
    const char *proxy = out->proxy_url;
    return !proxy || starts_with(proxy, "http://") || starts_with(proxy, "https://") ||
           starts_with(proxy, "socks5://") ||
           fail_at(FIELD(cluster, "proxy-url"), err, REASON_BAD_INPUT,
                   "expected an http, https or socks5 URL");
}

static json_t *find_plugin_config(const json_t *extensions)
{
    for (size_t i = 0; i < json_array_size(extensions); i++) {
        const json_t *item = json_array_get(extensions, i);
        if (is_same_text(doc_text(item, "name"), "client.authentication.k8s.io/exec"))
            return json_object_get(item, "extension");
    }
    return NULL;
}

bool kube_cluster_read(struct pool *pool, const struct node *entry, struct kube_cluster *out,
                       struct error *err)
{
    struct node insecure = node_get(entry, "insecure-skip-tls-verify");
    if (!read_bool(&insecure, &out->skips_verification, err) ||
        !kube_entry_pem(pool, entry, "certificate-authority", &out->ca, err))
        return false;
    if (out->skips_verification && out->ca.data)
        return fail_at(&insecure, err, REASON_BAD_INPUT,
                       "give this or a certificate authority, not both");
    out->plugin_config = find_plugin_config(json_object_get(entry->value, "extensions"));
    return read_server(pool, entry, out, err) && read_route(entry, out, err);
}
