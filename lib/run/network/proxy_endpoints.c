#include "run/network/proxy_endpoints.h"

#include <string.h>

#include "contract/policy/host.h"
#include "core/base/text.h"

enum { PORT_OF_HTTP = 80, PORT_OF_HTTPS = 443 };

/* Returns why it cannot be had, or NULL. */
static const char *add(struct pool *pool, struct endpoints *list, struct ip_endpoint endpoint,
                       struct listening_rights rights)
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
        return add(pool, list, endpoint, rights);
    return add(pool, list, (struct ip_endpoint){endpoint.address, PORT_OF_HTTPS}, rights)
               ?: add(pool, list, (struct ip_endpoint){endpoint.address, PORT_OF_HTTP}, rights);
}

struct listening_plan listening_plan_make(const struct job *job, struct listening_rights rights)
{
    struct listening_plan plan = {0};
    (void)add(job->pool, &plan.endpoints, ENDPOINT_PROXY, rights);
    (void)add(job->pool, &plan.endpoints, ENDPOINT_DNS, rights);
    for (size_t i = 0; i < job->authority->grants.count; i++) {
        const struct capability *grant = &job->authority->grants.items[i];
        for (size_t j = 0; grant->kind == CAPABILITY_HTTP && j < grant->http.hosts.count; j++) {
            const char *host = grant->http.hosts.items[j];
            const char *why = add_host(job->pool, &plan.endpoints, host, rights);
            if (why && !plan.missed_host)
                plan = (struct listening_plan){plan.endpoints, host, why};
        }
    }
    return plan;
}

const struct endpoints *proxy_endpoints(const struct job *job, struct listening_rights rights)
{
    if (!job->resources.proxy)
        return NULL;
    const struct listening_plan plan = listening_plan_make(job, rights);
    if (plan.missed_host)
        job_warn(job,
                 pool_printf(job->pool, "only a client that uses $HTTPS_PROXY can reach %s: %s",
                             plan.missed_host, plan.why_missed));
    struct endpoints *endpoints = pool_alloc(job->pool, 1, sizeof *endpoints);
    *endpoints = plan.endpoints;
    return endpoints;
}
