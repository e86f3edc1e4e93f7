#include "exec/proxy_clients.h"

#include <string.h>

#include "base/text.h"
#include "jail/jail.h"

#define CA_FILE ".sbx/ca.pem"
#define NODE_FILE ".sbx/proxy.js"

static const char node_script[] =
#include "inside_proxy.js.inc"
    ;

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

void provide_for_clients(struct job *job, const char *ca_certificate)
{
    const char *url = pool_printf(job->pool, "http://127.0.0.1:%d", JAIL_PROXY_PORT);
    const char *direct = direct_hosts(job);
    const char *ca = JAIL_HOME "/" CA_FILE;
    struct pair variables[] = {
        {"HTTP_PROXY", url},
        {"HTTPS_PROXY", url},
        {"NO_PROXY", direct},
        {"http_proxy", url},
        {"https_proxy", url},
        {"no_proxy", direct},
        {"NODE_USE_ENV_PROXY", "1"},
        {"SSL_CERT_FILE", ca},
        {"CURL_CA_BUNDLE", ca},
        {"REQUESTS_CA_BUNDLE", ca},
        {"AWS_CA_BUNDLE", ca},
        {"GIT_SSL_CAINFO", ca},
        {"PIP_CERT", ca},
        {"NODE_EXTRA_CA_CERTS", ca},
    };
    struct provisions *provisions = &job->provisions;
    pairs_set_all(job->pool, &provisions->env, &(struct pairs){variables, LEN(variables)});
    POOL_PUSH(job->pool, &provisions->env_prefixes,
              (struct pair){"NODE_OPTIONS", "--require=" JAIL_HOME "/" NODE_FILE " "});
    POOL_PUSH(job->pool, &provisions->home_files, (struct file){CA_FILE, bytes_of(ca_certificate)});
    POOL_PUSH(job->pool, &provisions->home_files, (struct file){NODE_FILE, bytes_of(node_script)});
}
