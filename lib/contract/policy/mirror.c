/* The policy's `mirror`. Each ecosystem in it becomes a capability, such as python.install. */
#include <string.h>

#include "contract/policy/reader.h"
#include "core/base/text.h"

const char *const ecosystem_names[ECOSYSTEM_COUNT] = {"python", "npm"};

const char *mirror_capability(struct pool *pool, enum ecosystem ecosystem)
{
    return pool_printf(pool, "%s.install", ecosystem_names[ecosystem]);
}

/* No user or password, since the installer can read this. */
static bool read_url(const struct reader *reader, const struct node *node, struct capability *out)
{
    const char *url = "";
    if (!read_required(node, reader->err) || !read_text(node, &url, reader->err))
        return false;
    bool is_http = starts_with(url, "https://") || starts_with(url, "http://");
    const char *rest = is_http ? strchr(url, '/') + 2 : "";
    const char *host = pool_strndup(reader->pool, rest, strcspn(rest, "/"));
    if (!is_word(host, "-._:[]") || !is_word(rest, "-._:[]/~%+"))
        return fail_at(node, reader->err, REASON_BAD_INPUT,
                       "expected a URL such as https://mirror.example/simple, with no user, "
                       "password or query");
    out->mirror.url = url;
    strings_add(reader->pool, &out->http.hosts, host);
    return true;
}

/* A host without a port would be granted for plain http too. */
static void keep_to_https(struct pool *pool, struct strings *hosts)
{
    for (size_t i = 0; i < hosts->count; i++)
        if (!strchr(hosts->items[i], ':') || ends_with(hosts->items[i], "]"))
            hosts->items[i] = pool_printf(pool, "%s:443", hosts->items[i]);
}

static bool read_access(const struct reader *reader, const struct node *node,
                        struct capability *out)
{
    struct http_rules *http = &out->http;
    struct error *err = reader->err;
    struct strings hosts = {0};
    if (!read_url(reader, FIELD(node, "url"), out) ||
        (node_is_set(FIELD(node, "hosts")) && !read_hosts(reader, FIELD(node, "hosts"), &hosts)) ||
        !read_bool(FIELD(node, "allow_private"), &http->allows_private, err) ||
        !read_host_path(reader, FIELD(node, "ca_file"), &http->ca_file) ||
        !read_text(FIELD(node, "credential"), &http->credential, err))
        return false;
    strings_add_all(reader->pool, &http->hosts, &hosts);
    if (starts_with(out->mirror.url, "https:"))
        keep_to_https(reader->pool, &http->hosts);
    strings_add(reader->pool, &http->methods, "GET");
    strings_add(reader->pool, &http->methods, "HEAD");
    strings_add(reader->pool, &http->paths, "/*");
    if (!http->credential)
        return true;
    const struct credential *credential = policy_credential(reader->policy, http->credential);
    return (credential && credential->header && credential->delivery == DELIVERY_PROXY) ||
           fail_at(FIELD(node, "credential"), err, REASON_BAD_INPUT,
                   "expected one of the policy's credentials that the proxy puts in a header");
}

static bool read_ecosystem(const struct reader *reader, const struct node *node,
                           enum ecosystem ecosystem)
{
    static const char *const fields[] = {"url",   "allow",   "build_hooks",   "max_bytes",
                                         "hosts", "ca_file", "allow_private", "credential"};
    static const struct range size = {UNIT_BYTES, 1, 16 * GIB};
    struct capability capability = {mirror_capability(reader->pool, ecosystem), CAPABILITY_MIRROR,
                                    EFFECT_READ, .mirror = {ecosystem, .max_bytes = 256 * MIB}};
    struct mirror *mirror = &capability.mirror;
    struct error *err = reader->err;
    if (policy_capability(reader->policy, capability.name))
        return fail_at(node, err, REASON_BAD_INPUT, "the name %s is taken among the capabilities",
                       capability.name);
    if (!read_object(node, NAMES(fields), err) || !read_access(reader, node, &capability) ||
        !read_required(FIELD(node, "allow"), err) ||
        !read_strings(FIELD(node, "allow"), reader->pool, &mirror->allow, err) ||
        !read_bool(FIELD(node, "build_hooks"), &mirror->runs_build_hooks, err) ||
        !read_amount(reader, FIELD(node, "max_bytes"), &size, &mirror->max_bytes))
        return false;
    for (size_t i = 0; i < mirror->allow.count; i++)
        if (!is_word(mirror->allow.items[i], "-_.@/*"))
            return fail_at(FIELD(node, "allow"), err, REASON_BAD_INPUT,
                           "expected a package's name, where * is any text, but found \"%.80s\"",
                           mirror->allow.items[i]);
    add_capability(reader, capability);
    return true;
}

bool read_mirror(const struct reader *reader, const struct node *node)
{
    if (!read_object(node, NAMES(ecosystem_names), reader->err))
        return false;
    for (enum ecosystem ecosystem = 0; ecosystem < ECOSYSTEM_COUNT; ecosystem++) {
        const struct node entry = node_get(node, ecosystem_names[ecosystem]);
        if (node_is_set(&entry) && !read_ecosystem(reader, &entry, ecosystem))
            return false;
    }
    return true;
}
