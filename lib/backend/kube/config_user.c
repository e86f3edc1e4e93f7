/* A kubeconfig's user. */
#include <string.h>

#include "backend/kube/config.h"
#include "core/base/base64.h"
#include "core/base/text.h"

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

static bool read_certificate(struct pool *pool, const struct node *entry, struct kube_auth *out,
                             struct error *err)
{
    if (!kube_entry_pem(pool, entry, "client-certificate", &out->certificate, err) ||
        !kube_entry_pem(pool, entry, "client-key", &out->key, err))
        return false;
    return !out->certificate.data || out->key.data ||
           fail_at(entry, err, REASON_BAD_INPUT, "a client certificate needs its client-key");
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
        out->token_file = kube_entry_path(pool, user, out->token_file);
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
                strchr(command, '/') ? kube_entry_path(pool, entry, command) : command);
    return read_strings(FIELD(&exec, "args"), pool, &out->argv, err) &&
           read_plugin_env(pool, FIELD(&exec, "env"), &out->env, err) &&
           read_plugin_version(&exec, out, err) &&
           read_bool(FIELD(&exec, "provideClusterInfo"), &out->wants_cluster, err) &&
           kube_read_text(&exec, "installHint", &out->install_hint, err);
}

bool kube_user_read(struct pool *pool, const struct node *entry, struct kube_user *out,
                    struct error *err)
{
    if (!read_certificate(pool, entry, &out->auth, err) ||
        !read_authorization(pool, entry, out, err) ||
        !read_impersonation(pool, entry, &out->impersonation, err) ||
        !read_plugin(pool, entry, &out->plugin, err))
        return false;
    if (out->auth.authorization || out->auth.certificate.data || out->token_file)
        out->plugin = (struct kube_plugin){0};
    return true;
}
