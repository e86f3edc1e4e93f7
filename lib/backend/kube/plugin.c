#include "backend/kube/plugin.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

#include "backend/kube/plugin_process.h"
#include "core/os/spawn.h"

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

static struct strings environment(struct pool *pool, const struct kube_config *config,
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
    return spawn_environment(pool, &own);
}

/* Any form of RFC 3339. */
static bool parse_time(const char *text, int64_t *unix_time_ms)
{
    struct tm time = {0};
    struct tm zone = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &time);
    if (rest && *rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    rest = rest ? strptime(rest, "%z", &zone) : NULL;
    *unix_time_ms = ((int64_t)timegm(&time) - zone.tm_gmtoff) * 1000;
    return rest && !*rest;
}

static struct bytes keep_text(struct pool *pool, const json_t *object, const char *key)
{
    const char *text = doc_text(object, key);
    return text && *text ? bytes_of(pool_strdup(pool, text)) : (struct bytes){0};
}

bool kube_plugin_parse(struct pool *pool, const char *api_version, struct bytes output,
                       struct kube_lease *out, struct error *err)
{
    /* The parser's own message would quote the output, and so perhaps a token. */
    json_auto_t *reply = json_loadb(output.data, output.len, 0, NULL);
    const char *version = doc_text(reply, "apiVersion");
    if (!doc_is(reply, "ExecCredential") || !version || strcmp(version, api_version) != 0)
        return fail(err, REASON_FORBIDDEN, "its output is no ExecCredential of %s", api_version);

    const json_t *status = json_object_get(reply, "status");
    const char *token = keep_text(pool, status, "token").data;
    const char *expiry = doc_text(status, "expirationTimestamp");
    struct kube_lease lease = {
        .auth = {.authorization = token ? pool_printf(pool, "Bearer %s", token) : NULL,
                 .certificate = keep_text(pool, status, "clientCertificateData"),
                 .key = keep_text(pool, status, "clientKeyData")},
        .expires_unix_ms = INT64_MAX,
    };
    if (!lease.auth.certificate.data != !lease.auth.key.data || !(token || lease.auth.key.data))
        return fail(err, REASON_FORBIDDEN, "it must give a token, or a certificate and its key");
    if (token && !kube_is_header_text(token))
        return fail(err, REASON_FORBIDDEN, "its token holds a control character");
    if (expiry && !parse_time(expiry, &lease.expires_unix_ms))
        return fail(err, REASON_FORBIDDEN, "its expirationTimestamp is not a time");
    *out = lease;
    return true;
}

static bool run(struct pool *pool, const struct kube_config *config, const struct wait_limit *wait,
                struct kube_lease *out, struct error *err)
{
    const struct kube_plugin *plugin = &config->user.plugin;
    bool is_interactive = plugin->interaction != INTERACT_NEVER && isatty(STDIN_FILENO);
    if (plugin->interaction == INTERACT_ALWAYS && !is_interactive)
        return fail(err, REASON_FORBIDDEN,
                    "it needs a terminal on stdin; name the contracts as arguments");

    AUTO_POOL struct pool scratch = {0};
    struct strings env = environment(&scratch, config, is_interactive);
    AUTO_BUF struct buf output = {0};
    return plugin_process_run(plugin, &env, is_interactive, wait, &output, err) &&
           kube_plugin_parse(pool, plugin->api_version, buf_bytes(&output), out, err);
}

bool kube_plugin_run(struct pool *pool, const struct kube_config *config,
                     const struct wait_limit *wait, struct kube_lease *out, struct error *err)
{
    return run(pool, config, wait, out, err) ||
           fail_in(err, "the credential plugin %.200s", config->user.plugin.argv.items[0]);
}
