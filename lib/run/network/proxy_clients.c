#include "run/network/proxy_clients.h"

#include <string.h>
#include <unistd.h>

#include "core/base/base64.h"
#include "core/base/text.h"
#include "run/network/java_keystore.h"
#include "run/network/proxy_endpoints.h"
#include "sandbox/jail/jail.h"

#define CA_FILE ".sbx/ca.pem"
#define JAVA_FILE ".sbx/cacerts"
#define WGET_FILE ".sbx/wgetrc"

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

static struct bytes keystore_of(struct pool *pool, const char *pem)
{
    const char *start = strchrnul(pem, '\n');
    AUTO_BUF struct buf der = {0};
    AUTO_BUF struct buf keystore = {0};
    if (base64_decode((struct bytes){start, strcspn(start, "-")}, &der))
        java_keystore_write(buf_bytes(&der), &keystore);
    return buf_keep(&keystore, pool);
}

/* Java announces its variable on stderr, so it gets one only where its own store stays. */
static void provide_for_java(struct job *job, const char *ca_certificate, bool is_local)
{
    struct run_resources *resources = &job->resources;
    POOL_PUSH(job->pool, &resources->home_files,
              (struct file){JAVA_FILE, keystore_of(job->pool, ca_certificate)});
    if (!is_local || access(SYSTEM_JAVA_FILE, F_OK) != 0)
        POOL_PUSH(job->pool, &resources->env_prefixes,
                  (struct pair){"JAVA_TOOL_OPTIONS",
                                "-Djavax.net.ssl.trustStore=" JAIL_HOME "/" JAVA_FILE " "});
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
    provide_for_java(job, ca_certificate, is_local);
}
