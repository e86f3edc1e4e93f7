#include "backend/kube/auth.h"

#include <string.h>
#include <unistd.h>

#include "backend/kube/wait.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/os/command.h"
#include "core/os/file_load.h"

enum { TOKEN_FILE_MAX = 128 * KIB, TOKEN_FILE_REREAD_MS = 60 * 1000, LOCK_LOOK_MS = 2 };
enum { PLUGIN_MAX_MS = 120 * 1000, PLUGIN_BYTES_MAX = 1024 * 1024, DETAIL_SHOWN_MAX = 600 };

static void put_cluster(json_t *out, const struct kube_cluster *cluster)
{
    put_text(out, "server", cluster->url);
    if (cluster->tls_server_name)
        put_text(out, "tls-server-name", cluster->tls_server_name);
    if (cluster->skips_verification)
        put(out, "insecure-skip-tls-verify", json_true());
    if (cluster->ca.data)
        put_base64(out, "certificate-authority-data", cluster->ca);
    if (cluster->proxy_url)
        put_text(out, "proxy-url", cluster->proxy_url);
    put(out, "config", json_deep_copy(cluster->plugin_config));
}

static struct pairs plugin_environment(struct pool *pool, const struct kube_config *config,
                                       bool is_interactive)
{
    const struct kube_plugin *plugin = &config->user.plugin;
    json_auto_t *info = json_pack("{ss ss s{sb}}", "kind", "ExecCredential", "apiVersion",
                                  plugin->api_version, "spec", "interactive", is_interactive);
    if (plugin->wants_cluster)
        put_cluster(put_object(json_object_get(info, "spec"), "cluster"), &config->cluster);
    AUTO_BUF struct buf line = {0};
    doc_add_line(&line, info);

    struct pairs own = {0};
    pairs_set_all(pool, &own, &plugin->env);
    pairs_set(pool, &own, "KUBERNETES_EXEC_INFO", pool_strndup(pool, line.data, line.len - 1));
    return own;
}

static struct bytes keep_text(struct pool *pool, const json_t *object, const char *key)
{
    const char *text = doc_text(object, key);
    return text && *text ? bytes_of(pool_strdup(pool, text)) : (struct bytes){0};
}

bool kube_plugin_parse(struct pool *pool, const char *api_version, struct bytes output,
                       struct kube_auth *out, struct error *err)
{
    /* The parser's own message would quote the output, and so perhaps a token. */
    json_auto_t *reply = json_loadb(output.data, output.len, 0, NULL);
    if (!doc_is(reply, "ExecCredential") ||
        !is_same_text(doc_text(reply, "apiVersion"), api_version))
        return fail(err, REASON_FORBIDDEN, "its output is no ExecCredential of %s", api_version);

    const json_t *status = json_object_get(reply, "status");
    const char *token = keep_text(pool, status, "token").data;
    const char *expiry = doc_text(status, "expirationTimestamp");
    *out = (struct kube_auth){
        .authorization = token ? pool_printf(pool, "Bearer %s", token) : NULL,
        .certificate = keep_text(pool, status, "clientCertificateData"),
        .key = keep_text(pool, status, "clientKeyData"),
        .expires_unix_ms = INT64_MAX,
    };
    if (!out->certificate.data != !out->key.data || !(token || out->key.data))
        return fail(err, REASON_FORBIDDEN, "it must give a token, or a certificate and its key");
    if (token && !kube_is_header_text(token))
        return fail(err, REASON_FORBIDDEN, "its token holds a control character");
    if (expiry && !rfc3339_parse(expiry, &out->expires_unix_ms))
        return fail(err, REASON_FORBIDDEN, "its expirationTimestamp is not a time");
    return true;
}

/* Adds the plugin's own words to the message. */
static bool fail_with_detail(struct error *err, const char *detail)
{
    AUTO_BUF struct buf shown = {0};
    text_add_excerpt(&shown, detail, DETAIL_SHOWN_MAX);
    return fail(err, REASON_FORBIDDEN, "%s%s%s", err->message, shown.len ? "; " : "",
                buf_text(&shown));
}

static bool run_plugin(struct pool *pool, const struct kube_config *config,
                       const struct kube_wait *wait, struct kube_auth *out, struct error *err)
{
    const struct kube_plugin *plugin = &config->user.plugin;
    /* Our stdin carries contracts, so the plugin gets it only if it is a terminal. */
    bool is_interactive = plugin->interaction != INTERACT_NEVER && isatty(STDIN_FILENO);
    if (plugin->interaction == INTERACT_ALWAYS && !is_interactive)
        return fail(err, REASON_FORBIDDEN,
                    "it needs a terminal on stdin; name the contracts as arguments");

    AUTO_POOL struct pool scratch = {0};
    AUTO_BUF struct buf output = {0};
    AUTO_BUF struct buf errors = {0};
    struct kube_wait limit = *wait;
    limit.deadline_ms = MIN(wait->deadline_ms, steady_ms() + PLUGIN_MAX_MS);
    const struct command command = {
        .argv = plugin->argv,
        .env = plugin_environment(&scratch, config, is_interactive),
        .deadline_ms = limit.deadline_ms,
        .is_cancellable = !wait->outlasts_cancel,
        .failure = REASON_FORBIDDEN,
        .output_max = PLUGIN_BYTES_MAX,
        .stop_fd = wait->stop_fd,
        .shares_terminal = true,
        .reads_stdin = is_interactive,
        .errors = &errors,
    };
    int exit_code;
    if (command_ask(&command, &output, &exit_code, err)) {
        if (exit_code == 0)
            return kube_plugin_parse(pool, plugin->api_version, buf_bytes(&output), out, err);
        error_set(err, REASON_FORBIDDEN, "it ended with code %d", exit_code);
    } else if (exit_code == COMMAND_NOT_STARTED) {
        error_set_errno(err, REASON_FORBIDDEN, "cannot run it");
        return fail_with_detail(err, plugin->install_hint ? plugin->install_hint : "");
    } else if (!wait_may_continue(&limit, err) && err->reason == REASON_CANCELLED) {
        return false;
    }
    return fail_with_detail(err, buf_text(&errors));
}

static bool read_token_file(struct pool *pool, const char *path, struct kube_auth *auth,
                            struct error *err)
{
    static const char blanks[] = " \t\r\n";
    AUTO_BUF struct buf text = {0};
    if (!file_load("the token in", path, TOKEN_FILE_MAX, &text, err))
        return fail(err, REASON_FORBIDDEN, "%s", err->message);
    if (!is_utf8_text(buf_bytes(&text)))
        return fail(err, REASON_FORBIDDEN, "cannot read the token in %s: " NOT_UTF8_TEXT, path);
    const char *start = utf8_without_bom(buf_bytes(&text)).data;
    start += strspn(start, blanks);
    size_t len = strcspn(start, blanks);
    const char *token = pool_strndup(pool, start, len);
    if (len == 0 || start[len + strspn(start + len, blanks)] || !kube_is_header_text(token))
        return fail(err, REASON_FORBIDDEN, "%s does not hold one token", path);
    auth->authorization = pool_printf(pool, "Bearer %s", token);
    auth->expires_unix_ms = unix_ms() + TOKEN_FILE_REREAD_MS;
    return true;
}

static bool renew(struct kube_auth_cache *cache, const struct kube_wait *wait, struct error *err)
{
    const struct kube_user *user = &cache->config->user;
    AUTO_POOL struct pool pool = {0};
    struct kube_auth auth = user->auth;
    auth.expires_unix_ms = INT64_MAX;
    if (user->token_file && !read_token_file(&pool, user->token_file, &auth, err))
        return false;
    if (user->plugin.argv.count > 0 && !run_plugin(&pool, cache->config, wait, &auth, err))
        return fail_in(err, "the credential plugin %.200s", user->plugin.argv.items[0]);
    auth.serial = cache->current.serial + 1;
    cache->current = auth;
    struct pool old = cache->pool;
    cache->pool = pool;
    pool = old;
    return true;
}

static struct bytes copy_pem(struct pool *pool, struct bytes pem)
{
    return pem.data ? bytes_of(pool_strndup(pool, pem.data, pem.len)) : pem;
}

bool auth_cache_get(struct kube_auth_cache *cache, const struct kube_wait *wait, unsigned refused,
                    struct pool *pool, struct kube_auth *out, struct error *err)
{
    /* The holder may be waiting for a plugin, with a later deadline than this caller's. */
    while (pthread_mutex_trylock(&cache->lock) != 0)
        if (!wait_pause(wait, LOCK_LOOK_MS, err))
            return fail_in(err, "waiting for credentials");

    const struct kube_auth *auth = &cache->current;
    bool is_fresh = auth->serial != refused && unix_ms() < auth->expires_unix_ms;
    bool ok = is_fresh || renew(cache, wait, err);
    *out = *auth;
    out->authorization = pool_strdup(pool, auth->authorization);
    out->certificate = copy_pem(pool, auth->certificate);
    out->key = copy_pem(pool, auth->key);
    pthread_mutex_unlock(&cache->lock);
    return ok;
}
