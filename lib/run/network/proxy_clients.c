#include "run/network/proxy_clients.h"

#define OPENSSL_SUPPRESS_DEPRECATED /* as in core/crypto/sha256.c */
#include <openssl/sha.h>
#include <string.h>
#include <unistd.h>

#include "core/base/base64.h"
#include "core/base/text.h"
#include "helper/egress/protocol.h"
#include "sandbox/jail/jail.h"

#define CA_FILE ".sbx/ca.pem"
#define JAVA_FILE ".sbx/cacerts"
#define WGET_FILE ".sbx/wgetrc"
#define JKS_MAGIC "\xfe\xed\xfe\xed"

static struct strings granted_hosts(const struct job *job)
{
    const struct authority *authority = job->authority;
    struct strings hosts = {0};
    for (size_t i = 0; i < authority->grants.count; i++)
        if (authority->grants.items[i].kind == CAPABILITY_HTTP)
            strings_add_all(job->pool, &hosts, &authority->grants.items[i].http.hosts);
    return hosts;
}

/* Returns why it cannot be had, or NULL. */
static const char *add_endpoint(struct pool *pool, struct endpoints *list,
                                struct ip_endpoint endpoint, struct listening_rights rights)
{
    if (!rights.may_use_low_ports && endpoint.port < IPPORT_RESERVED)
        return "the pod may not listen below port 1024";
    if (!rights.may_add_addresses && !endpoint_is_loopback(endpoint))
        return "a pod cannot take an address; grant a name, and give its address in "
               "egress.addresses";
    for (size_t i = 0; i < list->count; i++)
        if (endpoint_equals(list->items[i], endpoint))
            return NULL;
    if (list->count == ENDPOINTS_MAX)
        return "too many ports and addresses are granted";
    POOL_PUSH(pool, list, endpoint);
    return NULL;
}

static const char *add_host(struct pool *pool, struct endpoints *list, const char *pattern,
                            struct listening_rights rights)
{
    const bool is_suffix = starts_with(pattern, "*.");
    struct host host;
    if (!host_parse(bytes_of(is_suffix ? pattern + 2 : pattern), &host) ||
        (host.is_address && !IN6_IS_ADDR_V4MAPPED(&host.address)))
        return "it is an IPv6 address; grant a name, and give its address in egress.addresses";
    struct ip_endpoint endpoint = {ADDRESS_OF_NAMES, host.port};
    if (host.is_address)
        endpoint.address = ntohl(host.address.s6_addr32[3]);
    else if (!is_suffix && strcmp(host.name, "localhost") == 0)
        endpoint.address = INADDR_LOOPBACK;
    else if (!rights.may_use_low_ports)
        return "the pod may not listen on port 53, for a resolver";

    const int64_t first_byte = endpoint.address >> IN_CLASSA_NSHIFT;
    if (endpoint_equals(endpoint, ENDPOINT_PROXY) || endpoint_equals(endpoint, ENDPOINT_DNS) ||
        first_byte == 0 || first_byte >= INADDR_UNSPEC_GROUP >> IN_CLASSA_NSHIFT)
        return "that address and port cannot be taken inside";
    if (host.port)
        return add_endpoint(pool, list, endpoint, rights);
    return add_endpoint(pool, list, (struct ip_endpoint){endpoint.address, PORT_OF_HTTPS}, rights)
               ?: add_endpoint(pool, list, (struct ip_endpoint){endpoint.address, PORT_OF_HTTP},
                               rights);
}

/* Adds to `list`. Returns the first host that only a client which knows the proxy can reach, with
 * the reason as its value; or two NULLs. */
static struct pair plan_endpoints(const struct job *job, struct listening_rights rights,
                                  struct endpoints *list)
{
    const struct strings hosts = granted_hosts(job);
    struct pair missed = {0};
    (void)add_endpoint(job->pool, list, ENDPOINT_PROXY, rights);
    (void)add_endpoint(job->pool, list, ENDPOINT_DNS, rights);
    for (size_t i = 0; i < hosts.count; i++) {
        const char *why = add_host(job->pool, list, hosts.items[i], rights);
        if (why && !missed.name)
            missed = (struct pair){hosts.items[i], why};
    }
    return missed;
}

const struct endpoints *proxy_endpoints(const struct job *job, struct listening_rights rights)
{
    if (!job->resources.proxy)
        return NULL;
    struct endpoints *endpoints = pool_alloc(job->pool, 1, sizeof *endpoints);
    const struct pair missed = plan_endpoints(job, rights, endpoints);
    if (missed.name)
        job_warn(job,
                 pool_printf(job->pool, "only a client that uses $HTTPS_PROXY can reach %s: %s",
                             missed.name, missed.value));
    return endpoints;
}

static bool names_host(const char *pattern, const char *name)
{
    const char *host = pattern + (*pattern == '[');
    return starts_with(host, name) && strchr(":]", host[strlen(name)]);
}

/* Clients go straight to loopback, where the program's own servers are. A granted port of the
 * host's leads to the proxy there too, unless the sandbox cannot listen on it. */
static const char *direct_hosts(const struct job *job, bool is_local)
{
    static const char *const names[] = {"localhost", "127.0.0.1", "::1"};
    const struct listening_rights rights = {is_local, is_local};
    const struct strings hosts = granted_hosts(job);
    struct endpoints endpoints = {0};
    (void)plan_endpoints(job, rights, &endpoints);
    AUTO_BUF struct buf list = {0};
    for (size_t i = 0; i < LEN(names); i++) {
        bool needs_proxy = false;
        for (size_t j = 0; j < hosts.count; j++)
            needs_proxy |= names_host(hosts.items[j], names[i]) &&
                           add_host(job->pool, &endpoints, hosts.items[j], rights);
        if (!needs_proxy)
            buf_printf(&list, "%s%s", list.len ? "," : "", names[i]);
    }
    return pool_strdup(job->pool, buf_text(&list));
}

static void add_number(struct buf *out, size_t width, uint64_t number)
{
    while (width-- > 0)
        buf_add_char(out, (char)(number >> 8 * width));
}

static void add_counted(struct buf *out, size_t width, struct bytes data)
{
    add_number(out, width, data.len);
    buf_add(out, data.data, data.len);
}

/* A trust store in JKS, the one format that every Java reads without a password. */
static struct bytes java_keystore(struct pool *pool, const char *pem)
{
    enum { VERSION = 2, TRUSTED_CERTIFICATE = 2 };
    const char *base64 = strchrnul(pem, '\n');
    AUTO_BUF struct buf der = {0};
    AUTO_BUF struct buf store = {0};
    if (!base64_decode((struct bytes){base64, strcspn(base64, "-")}, &der))
        return buf_keep(&store, pool);
    buf_add_text(&store, JKS_MAGIC);
    add_number(&store, 4, VERSION);
    add_number(&store, 4, 1); /* the count of entries */
    add_number(&store, 4, TRUSTED_CERTIFICATE);
    add_counted(&store, 2, bytes_of("sbx"));
    add_number(&store, 8, 0); /* when it was added */
    add_counted(&store, 2, bytes_of("X.509"));
    add_counted(&store, 4, buf_bytes(&der));

    /* Its checksum covers Java's usual password in UTF-16, a fixed phrase, and the store. */
    static const char prefix[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";
    SHA_CTX context;
    uint8_t checksum[SHA_DIGEST_LENGTH];
    SHA1_Init(&context);
    SHA1_Update(&context, prefix, sizeof prefix - 1);
    SHA1_Update(&context, store.data, store.len);
    SHA1_Final(checksum, &context);
    buf_add(&store, checksum, sizeof checksum);
    return buf_keep(&store, pool);
}

struct files proxy_trust_stores(const struct job *job)
{
    const struct files *home = &job->resources.home_files;
    struct files stores = {0};
    for (const struct file *file = home->items; file < home->items + home->count; file++) {
        if (strcmp(file->path, CA_FILE) == 0)
            POOL_PUSH(job->pool, &stores, (struct file){SYSTEM_CA_FILE, file->content});
        if (strcmp(file->path, JAVA_FILE) == 0)
            POOL_PUSH(job->pool, &stores, (struct file){SYSTEM_JAVA_FILE, file->content});
    }
    return stores;
}

void provide_trust(struct job *job, const char *ca_certificate, bool is_local)
{
    const char *ca = JAIL_HOME "/" CA_FILE;
    struct pair variables[] = {
        {"SSL_CERT_FILE", ca},       {"CURL_CA_BUNDLE", ca},
        {"REQUESTS_CA_BUNDLE", ca},  {"AWS_CA_BUNDLE", ca},
        {"GIT_SSL_CAINFO", ca},      {"PIP_CERT", ca},
        {"NODE_EXTRA_CA_CERTS", ca}, {"SYSTEM_WGETRC", JAIL_HOME "/" WGET_FILE},
    };
    struct run_resources *resources = &job->resources;
    if (manifest_find(&resources->home_files, CA_FILE))
        return;
    pairs_set_all(job->pool, &resources->env, &(struct pairs){variables, LEN(variables)});
    POOL_PUSH(job->pool, &resources->home_files, (struct file){CA_FILE, bytes_of(ca_certificate)});
    POOL_PUSH(job->pool, &resources->home_files,
              (struct file){WGET_FILE, bytes_of("ca_certificate = " JAIL_HOME "/" CA_FILE "\n")});
    POOL_PUSH(job->pool, &resources->home_files,
              (struct file){JAVA_FILE, java_keystore(job->pool, ca_certificate)});
    /* Java announces its variable on stderr, so it gets one only where its own store stays. */
    if (!is_local || access(SYSTEM_JAVA_FILE, F_OK) != 0)
        POOL_PUSH(job->pool, &resources->env_prefixes,
                  (struct pair){"JAVA_TOOL_OPTIONS",
                                "-Djavax.net.ssl.trustStore=" JAIL_HOME "/" JAVA_FILE " "});
}

void provide_for_clients(struct job *job, const char *ca_certificate, bool is_local)
{
    const char *url = pool_printf(job->pool, "http://127.0.0.1:%d", (int)ENDPOINT_PROXY.port);
    const char *direct = direct_hosts(job, is_local);
    struct pair variables[] = {
        {"HTTP_PROXY", url}, {"HTTPS_PROXY", url}, {"NO_PROXY", direct},
        {"http_proxy", url}, {"https_proxy", url}, {"no_proxy", direct},
    };
    struct pairs *env = &job->resources.env;
    pairs_set_all(job->pool, env, &(struct pairs){variables, LEN(variables)});
    provide_trust(job, ca_certificate, is_local);
    /* With this Node prints a warning, so it is only for hosts that it would otherwise miss. */
    if (plan_endpoints(job, (struct listening_rights){is_local, true}, &(struct endpoints){0}).name)
        pairs_set(job->pool, env, "NODE_USE_ENV_PROXY", "1");
}
