/* The fields of a kubeconfig's cluster and user. */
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

/* A relative path starts at the directory of the entry's file. */
static const char *entry_path(struct pool *pool, const struct node *entry, const char *path)
{
    return *path == '/' ? path : path_join(pool, path_dirname(pool, node_root(entry)->file), path);
}

/* The file that `key` names, or `key`-data decoded; not both. */
static bool read_pem(struct pool *pool, const struct node *entry, const char *key,
                     struct bytes *out, struct error *err)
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
    if (path && !file_load("the file", entry_path(pool, entry, path), KUBE_FILE_MAX, &pem, err))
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
        !read_pem(pool, entry, "certificate-authority", &out->ca, err))
        return false;
    if (out->skips_verification && out->ca.data)
        return fail_at(&insecure, err, REASON_BAD_INPUT,
                       "give this or a certificate authority, not both");
    out->plugin_config = find_plugin_config(json_object_get(entry->value, "extensions"));
    return read_server(pool, entry, out, err) && read_route(entry, out, err);
}

static bool check_header_text(const struct node *node, const char *text, struct error *err)
{
    return !text || kube_is_header_text(text) ||
           fail_at(node, err, REASON_BAD_INPUT, "must not contain a control character");
}

static bool read_header_text(const struct node *object, const char *key, const char **out,
                             struct error *err)
{
    return kube_read_text(object, key, out, err) &&
           check_header_text(FIELD(object, key), *out, err);
}

/* Of the providers, kubectl still has oidc. Refreshing its token means rewriting the kubeconfig,
 * which is left to kubectl. */
static bool read_provider_token(const struct node *provider, const char **token, struct error *err)
{
    const char *name = "";
    struct node config = node_get(provider, "config");
    if (!node_is_set(provider))
        return true;
    if (!kube_read_text(provider, "name", &name, err))
        return false;
    if (strcmp(name, "oidc") != 0)
        return fail_at(provider, err, REASON_BAD_INPUT,
                       "\"%.80s\" is no longer in kubectl either; use that vendor's exec plugin",
                       name);
    return read_required(FIELD(&config, "id-token"), err) &&
           read_header_text(&config, "id-token", token, err);
}

static bool read_authorization(struct pool *pool, const struct node *user, struct kube_user *out,
                               struct error *err)
{
    const char *token = NULL;
    const char *name = NULL;
    const char *password = "";
    if (!read_provider_token(FIELD(user, "auth-provider"), &token, err) ||
        !read_header_text(user, "token", &token, err) ||
        !kube_read_text(user, "tokenFile", &out->token_file, err) ||
        !kube_read_text(user, "username", &name, err) ||
        !kube_read_text(user, "password", &password, err))
        return false;
    if (name && (token || out->token_file))
        return fail_at(user, err, REASON_BAD_INPUT, "give a token or a username, not both");
    if (out->token_file)
        out->token_file = entry_path(pool, user, out->token_file);
    if (token)
        out->auth.authorization = pool_printf(pool, "Bearer %s", token);
    if (name) {
        AUTO_BUF struct buf encoded = {0};
        base64_encode(bytes_of(pool_printf(pool, "%s:%s", name, password)), &encoded);
        out->auth.authorization = pool_printf(pool, "Basic %s", buf_text(&encoded));
    }
    return true;
}

static bool add_headers(struct pool *pool, const struct node *list, const char *header,
                        struct strings *out, struct error *err)
{
    struct strings values = {0};
    if (!read_strings(list, pool, &values, err))
        return false;
    for (size_t i = 0; i < values.count; i++) {
        if (!check_header_text(list, values.items[i], err))
            return false;
        strings_add(pool, out, pool_printf(pool, "Impersonate-%s: %s", header, values.items[i]));
    }
    return true;
}

static bool read_impersonation(struct pool *pool, const struct node *entry, struct strings *out,
                               struct error *err)
{
    struct node extra = node_get(entry, "as-user-extra");
    const char *name = NULL;
    const char *uid = NULL;
    if (!read_header_text(entry, "as", &name, err) ||
        !read_header_text(entry, "as-uid", &uid, err) ||
        !add_headers(pool, FIELD(entry, "as-groups"), "Group", out, err) ||
        !read_map(&extra, READ_PAIRS_MAX, err))
        return false;
    const char *key;
    json_t *values;
    json_object_foreach (extra.value, key, values) {
        AUTO_BUF struct buf header = {0};
        buf_add_text(&header, "Extra-");
        percent_encode(key, &header);
        if (!add_headers(pool, FIELD(&extra, key), header.data, out, err))
            return false;
    }
    if (uid)
        strings_add(pool, out, pool_printf(pool, "Impersonate-Uid: %s", uid));
    if (!name && out->count == 0)
        return true;
    /* libcurl drops a header that is blank, and we would act as ourselves. */
    if (!name || !name[strspn(name, " ")])
        return fail_at(entry, err, REASON_BAD_INPUT, "impersonation needs a name in \"as\"");
    strings_add(pool, out, pool_printf(pool, "Impersonate-User: %s", name));
    return true;
}

static bool read_plugin_env(struct pool *pool, const struct node *env, struct pairs *out,
                            struct error *err)
{
    if (!read_array(env, READ_PAIRS_MAX, err))
        return false;
    for (size_t i = 0; i < json_array_size(env->value); i++) {
        struct node item = node_at(env, i);
        struct pair variable = {"", ""};
        if (!read_required(FIELD(&item, "name"), err) ||
            !kube_read_text(&item, "name", &variable.name, err) ||
            !kube_read_text(&item, "value", &variable.value, err))
            return false;
        pairs_set(pool, out, variable.name, variable.value);
    }
    return true;
}

static bool read_plugin_version(const struct node *exec, struct kube_plugin *out, struct error *err)
{
    enum { V1, V1BETA1 };
    static const char *const versions[] = {[V1] = "client.authentication.k8s.io/v1",
                                           [V1BETA1] = "client.authentication.k8s.io/v1beta1"};
    static const char *const modes[] = {[INTERACT_NEVER] = "Never",
                                        [INTERACT_IF_AVAILABLE] = "IfAvailable",
                                        [INTERACT_ALWAYS] = "Always"};
    unsigned version = V1;
    unsigned mode = INTERACT_IF_AVAILABLE;
    if (!read_required(FIELD(exec, "apiVersion"), err) ||
        !read_choice(FIELD(exec, "apiVersion"), NAMES(versions), &version, err) ||
        (version == V1 && !read_required(FIELD(exec, "interactiveMode"), err)) ||
        !read_choice(FIELD(exec, "interactiveMode"), NAMES(modes), &mode, err))
        return false;
    out->api_version = versions[version];
    out->interaction = mode;
    return true;
}

static bool read_plugin(struct pool *pool, const struct node *entry, struct kube_plugin *out,
                        struct error *err)
{
    struct node exec = node_get(entry, "exec");
    const char *command = "";
    if (!node_is_set(&exec))
        return true;
    if (!read_map(&exec, SIZE_MAX, err) || !read_required(FIELD(&exec, "command"), err) ||
        !kube_read_text(&exec, "command", &command, err))
        return false;
    strings_add(pool, &out->argv,
                strchr(command, '/') ? entry_path(pool, entry, command) : command);
    return read_strings(FIELD(&exec, "args"), pool, &out->argv, err) &&
           read_plugin_env(pool, FIELD(&exec, "env"), &out->env, err) &&
           read_plugin_version(&exec, out, err) &&
           read_bool(FIELD(&exec, "provideClusterInfo"), &out->wants_cluster, err) &&
           kube_read_text(&exec, "installHint", &out->install_hint, err);
}

bool kube_user_read(struct pool *pool, const struct node *entry, struct kube_user *out,
                    struct error *err)
{
    if (!read_pem(pool, entry, "client-certificate", &out->auth.certificate, err) ||
        !read_pem(pool, entry, "client-key", &out->auth.key, err))
        return false;
    if (out->auth.certificate.data && !out->auth.key.data)
        return fail_at(entry, err, REASON_BAD_INPUT, "a client certificate needs its client-key");
    if (!read_authorization(pool, entry, out, err) ||
        !read_impersonation(pool, entry, &out->impersonation, err) ||
        !read_plugin(pool, entry, &out->plugin, err))
        return false;
    if (out->auth.authorization || out->auth.certificate.data || out->token_file)
        out->plugin = (struct kube_plugin){0};
    return true;
}
