/* The policy's `mirror`. Each ecosystem in it becomes a capability, such as python.install. */
#include "contract/policy/mirror.h"

#include <string.h>

#include "contract/policy/reader.h"
#include "core/base/text.h"

const char *const ecosystem_names[ECOSYSTEM_COUNT] = {"python", "npm"};

const char *mirror_capability(struct pool *pool, enum ecosystem ecosystem)
{
    return pool_printf(pool, "%s.install", ecosystem_names[ecosystem]);
}

/* "" if it is no HTTP URL. */
static const char *url_host(struct pool *pool, const char *url)
{
    const bool is_http = starts_with(url, "https://") || starts_with(url, "http://");
    const char *rest = is_http ? strchr(url, '/') + 2 : "";
    return pool_strndup(pool, rest, strcspn(rest, "/"));
}

/* No user or password, since the installer can read this. */
bool mirror_check_url(const char *url, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    return (is_word(url_host(&pool, url), "-._:[]") && is_word(url, "-._:[]/~%+")) ||
           fail(err, REASON_BAD_INPUT,
                "expected a URL such as https://mirror.example/simple, with no user, password or "
                "query");
}

static bool check_package(const char *text, struct error *err)
{
    return expect_text(is_word(text, "-_.@/*"), "a package's name, where * is any text", text, err);
}

static void grant_downloads(struct pool *pool, const char *url, const struct strings *other_hosts,
                            struct http_rules *http)
{
    struct strings *hosts = &http->hosts;
    strings_add(pool, hosts, url_host(pool, url));
    strings_add_all(pool, hosts, other_hosts);
    /* A host without a port would be granted for plain http too. */
    for (size_t i = 0; starts_with(url, "https:") && i < hosts->count; i++)
        if (!strchr(hosts->items[i], ':') || ends_with(hosts->items[i], "]"))
            hosts->items[i] = pool_printf(pool, "%s:443", hosts->items[i]);
    strings_add(pool, &http->methods, "GET");
    strings_add(pool, &http->methods, "HEAD");
    strings_add(pool, &http->paths, "/*");
}

static bool goes_in_header(const struct credential *credential)
{
    return credential && credential->header && credential->delivery == DELIVERY_PROXY;
}

static bool read_ecosystem(const struct doc_reader *reader, const struct node *node,
                           enum ecosystem ecosystem)
{
    struct capability capability = {mirror_capability(reader->pool, ecosystem), CAPABILITY_MIRROR,
                                    EFFECT_READ, .mirror = {ecosystem, .max_bytes = 256 * MIB}};
    struct mirror *mirror = &capability.mirror;
    struct http_rules *http = &capability.http;
    struct strings hosts = {0};
    const struct doc_field fields[] = {
        {"url", .text = &mirror->url, .check = mirror_check_url, .is_required = true},
        {"allow", .list = &mirror->allow, .check = check_package, .is_required = true},
        {"build_hooks", .flag = &mirror->runs_build_hooks},
        {"max_bytes", .quantity = &mirror->max_bytes, .range = {UNIT_BYTES, 1, 16 * GIB}},
        {"hosts", .list = &hosts, .check = check_host_pattern},
        {"ca_file", .path = &http->ca_file},
        {"allow_private", .flag = &http->allows_private},
        {"credential", .text = &http->credential},
    };
    if (policy_capability(reader->policy, capability.name))
        return fail_at(node, reader->err, REASON_BAD_INPUT,
                       "the name %s is taken among the capabilities", capability.name);
    if (!node_is_set(FIELD(node, "hosts"))) /* this one may be left blank */
        json_object_del(node->value, "hosts");
    if (!read_fields(reader, node, FIELDS(fields)))
        return false;
    if (http->credential && !goes_in_header(policy_credential(reader->policy, http->credential)))
        return fail_at(FIELD(node, "credential"), reader->err, REASON_BAD_INPUT,
                       "expected one of the policy's credentials that the proxy puts in a header");
    grant_downloads(reader->pool, mirror->url, &hosts, http);
    add_capability(reader, capability);
    return true;
}

static bool read_cache(const struct doc_reader *reader, const struct node *node)
{
    struct package_cache_policy *out = &reader->policy->package_cache;
    const struct doc_field fields[] = {
        {"max_bytes", .quantity = &out->max_bytes, .range = {UNIT_BYTES, 0, 1024 * GIB}},
        {"ttl", .quantity = &out->ttl_ms, .range = {UNIT_MILLISECONDS, 1, 366 * DAY_MS}},
        {"resolution_ttl", .quantity = &out->resolution_ttl_ms,
         .range = {UNIT_MILLISECONDS, 0, 366 * DAY_MS}},
    };
    *out = (struct package_cache_policy){4 * GIB, 7 * DAY_MS, DAY_MS};
    return read_fields(reader, node, FIELDS(fields));
}

bool read_mirror(const struct doc_reader *reader, const struct node *node)
{
    const struct doc_field fields[] = {
        {ecosystem_names[ECOSYSTEM_PYTHON]},
        {ecosystem_names[ECOSYSTEM_NPM]},
        {"cache", .read = read_cache},
    };
    if (!read_fields(reader, node, FIELDS(fields)))
        return false;
    for (enum ecosystem ecosystem = 0; ecosystem < ECOSYSTEM_COUNT; ecosystem++) {
        const struct node entry = node_get(node, ecosystem_names[ecosystem]);
        if (node_is_set(&entry) && !read_ecosystem(reader, &entry, ecosystem))
            return false;
    }
    return true;
}
