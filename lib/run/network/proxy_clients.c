#include "run/network/proxy_clients.h"

#define OPENSSL_SUPPRESS_DEPRECATED /* as in core/crypto/sha256.c */
#include <openssl/sha.h>
#include <string.h>
#include <unistd.h>

#include "core/base/base64.h"
#include "core/base/text.h"
#include "run/network/proxy_endpoints.h"
#include "sandbox/jail/jail.h"

#define CA_FILE ".sbx/ca.pem"
#define JAVA_FILE ".sbx/cacerts"
#define WGET_FILE ".sbx/wgetrc"
#define JKS_MAGIC "\xfe\xed\xfe\xed"

static bool is_granted(const struct authority *authority, const char *name)
{
    for (size_t i = 0; i < authority->grants.count; i++) {
        const struct capability *grant = &authority->grants.items[i];
        for (size_t j = 0; grant->kind == CAPABILITY_HTTP && j < grant->http.hosts.count; j++) {
            const char *host = grant->http.hosts.items[j];
            host += *host == '[';
            if (starts_with(host, name) && strchr(":]", host[strlen(name)]))
                return true;
        }
    }
    return false;
}

/* A program may talk to a server of its own, unless a grant means the host's by that name. */
static const char *direct_hosts(const struct job *job)
{
    static const char *const names[] = {"localhost", "127.0.0.1", "::1"};
    AUTO_BUF struct buf list = {0};
    for (size_t i = 0; i < LEN(names); i++)
        if (!is_granted(job->authority, names[i]))
            buf_printf(&list, "%s%s", list.len ? "," : "", names[i]);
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

void provide_for_clients(struct job *job, const char *ca_certificate, bool is_local)
{
    const char *url = pool_printf(job->pool, "http://127.0.0.1:%d", (int)ENDPOINT_PROXY.port);
    const char *direct = direct_hosts(job);
    const char *ca = JAIL_HOME "/" CA_FILE;
    struct pair variables[] = {
        {"HTTP_PROXY", url},         {"HTTPS_PROXY", url},
        {"NO_PROXY", direct},        {"http_proxy", url},
        {"https_proxy", url},        {"no_proxy", direct},
        {"SSL_CERT_FILE", ca},       {"CURL_CA_BUNDLE", ca},
        {"REQUESTS_CA_BUNDLE", ca},  {"AWS_CA_BUNDLE", ca},
        {"GIT_SSL_CAINFO", ca},      {"PIP_CERT", ca},
        {"NODE_EXTRA_CA_CERTS", ca}, {"SYSTEM_WGETRC", JAIL_HOME "/" WGET_FILE},
    };
    struct run_resources *resources = &job->resources;
    pairs_set_all(job->pool, &resources->env, &(struct pairs){variables, LEN(variables)});
    /* With this Node prints a warning, so it is only for hosts that it would otherwise miss. */
    if (listening_plan_make(job, (struct listening_rights){is_local, true}).missed_host)
        pairs_set(job->pool, &resources->env, "NODE_USE_ENV_PROXY", "1");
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
