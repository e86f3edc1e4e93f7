#include "helper/egress/decide.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"
#include "helper/egress/address.h"
#include "helper/egress/swap.h"
#include "helper/egress/url_path.h"

/* The first rule of a grant that a request fails. Later is nearer to being allowed. */
enum fit { FAILS_HOSTS, FAILS_METHODS, FAILS_PATHS, FAILS_WEBSOCKET, FITS };

struct question {
    struct pool *pool;
    const struct http_request *request;
    const char *loose_path;
    const char *twin_path; /* the same, with a final slash added or taken away */
};

static struct question question_about(struct pool *pool, const struct http_request *request)
{
    const char *loose = url_path_loosen(pool, request->path);
    const char *twin = ends_with(loose, "/") ? pool_strndup(pool, loose, strlen(loose) - 1)
                                             : pool_printf(pool, "%s/", loose);
    return (struct question){pool, request, loose, twin};
}

static const char *loosen_pattern(struct pool *pool, const char *pattern)
{
    const bool can_differ = strpbrk(pattern, "%;") || strstr(pattern, "//");
    const char *loose = can_differ ? url_path_loosen(pool, pattern) : NULL;
    return loose ? loose : pattern;
}

/* To be allowed, a path must match however a server reads it. */
static bool allows_path(const struct question *question, const struct strings *patterns)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const char *pattern = patterns->items[i];
        if (fnmatch(pattern, question->request->path, 0) == 0 &&
            fnmatch(loosen_pattern(question->pool, pattern), question->loose_path, 0) == 0)
            return true;
    }
    return false;
}

/* To be denied, one reading is enough: in any case, and with or without a final slash. */
static bool denies_path(const struct question *question, const struct strings *patterns)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const char *loose_pattern = loosen_pattern(question->pool, patterns->items[i]);
        if (fnmatch(patterns->items[i], question->request->path, FNM_CASEFOLD) == 0 ||
            fnmatch(loose_pattern, question->loose_path, FNM_CASEFOLD) == 0 ||
            fnmatch(loose_pattern, question->twin_path, FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

/* A WebSocket carries data out, so a rule against POST is one against it too. */
static bool denies_method(const struct http_request *request, const struct strings *methods)
{
    return strings_have(methods, request->method) ||
           (request->is_websocket && strings_have(methods, "POST"));
}

static bool is_denied_by(const struct question *question, const struct host *host,
                         const struct deny_rule *rule)
{
    return (!rule->hosts.count || host_is_among(&rule->hosts, host, ANY_PORT)) &&
           (!rule->methods.count || denies_method(question->request, &rule->methods)) &&
           (!rule->paths.count || denies_path(question, &rule->paths));
}

static bool passes_deny_rules(const struct question *question, const struct host *host,
                              const struct egress_setup *setup, struct egress_event *event)
{
    for (size_t i = 0; i < setup->egress.deny.count; i++) {
        const struct deny_rule *rule = &setup->egress.deny.items[i];
        if (!is_denied_by(question, host, rule))
            continue;
        SET_TEXT(event->field, pool_printf(question->pool, "egress.deny.%s", rule->name));
        return deny(event, pool_printf(question->pool, "deny:%s", rule->name),
                    "the policy's deny rule %s forbids %s %.100s%.120s, under any capability",
                    rule->name, event->method, event->host, event->path);
    }
    return true;
}

static enum fit fit_of(const struct question *question, const struct http_rules *rules)
{
    const struct origin *origin = &question->request->origin;
    if (!host_is_among(&rules->hosts, &origin->host, origin_usual_port(origin)))
        return FAILS_HOSTS;
    if (!strings_have(&rules->methods, question->request->method))
        return FAILS_METHODS;
    if (!allows_path(question, &rules->paths))
        return FAILS_PATHS;
    return question->request->is_websocket && !rules->allows_websocket ? FAILS_WEBSOCKET : FITS;
}

static const struct egress_grant *nearest_grant(const struct question *question,
                                                const struct egress_grants *grants, enum fit *best)
{
    const struct egress_grant *nearest = NULL;
    *best = FAILS_HOSTS;
    for (size_t i = 0; i < grants->count; i++) {
        const struct egress_grant *grant = &grants->items[i];
        const enum fit fit = fit_of(question, &grant->http);
        if (fit > *best) {
            *best = fit;
            nearest = grant;
        }
        if (fit == FITS && swap_is_asked(&grant->credential, question->request))
            return grant;
    }
    return nearest;
}

static void explain(const struct question *question, const struct egress_setup *setup,
                    const struct egress_grant *nearest, enum fit fit, struct egress_event *event)
{
    static const char *const rules[] = {"hosts", "methods", "paths", "websocket", [FITS] = ""};
    const char *what =
        pool_printf(question->pool, "%s %.100s%.120s", event->method, event->host, event->path);
    enum fit offered_fit;
    const struct egress_grant *offer = nearest_grant(question, &setup->offers, &offered_fit);
    SET_TEXT(event->field, "capabilities");
    if (offered_fit == FITS) {
        event_end(event, HTTP_FORBIDDEN, rules[fit],
                  "%s needs the capability %s, which this contract does not hold", what,
                  offer->name);
    } else if (fit == FAILS_WEBSOCKET) {
        event_blame_capability(event, rules[fit]);
        event_end(event, HTTP_FORBIDDEN, rules[fit],
                  "%s opens a WebSocket, and the capability %s lacks websocket", what,
                  nearest->name);
    } else if (nearest) {
        event_blame_capability(event, rules[fit]);
        event_end(event, HTTP_FORBIDDEN, rules[fit], "%s is outside the %s of the capability %s",
                  what, rules[fit], nearest->name);
    } else {
        event_end(event, HTTP_FORBIDDEN, rules[fit],
                  "%s needs a capability with %.100s among its hosts, and this contract holds none",
                  what, event->host);
    }
}

const struct egress_grant *decide_request(const struct egress_setup *setup,
                                          const struct http_request *request,
                                          struct egress_event *event)
{
    AUTO_POOL struct pool pool = {0};
    const struct question question = question_about(&pool, request);
    const struct host *host = &request->origin.host;
    if (!passes_deny_rules(&question, host, setup, event))
        return NULL;
    /* --allow-host grants these two together, so a rule against the name covers the address. */
    const struct host by_name = {.name = "localhost", .port = host->port};
    if (strcmp(host->name, "127.0.0.1") == 0 &&
        !passes_deny_rules(&question, &by_name, setup, event))
        return NULL;

    enum fit fit;
    const struct egress_grant *grant = nearest_grant(&question, &setup->grants, &fit);
    if (grant)
        SET_TEXT(event->capability, grant->name);
    if (!grant || fit != FITS) {
        explain(&question, setup, grant, fit, event);
        return NULL;
    }
    if (!request->origin.is_tls && !grant->http.allows_private &&
        swap_is_asked(&grant->credential, request)) {
        event_end(event, HTTP_FORBIDDEN, "credential",
                  "the credential of %s is sent only over https", grant->name);
        return NULL;
    }
    event->is_allowed = true;
    SET_TEXT(event->rule, grant->name);
    return grant;
}

static bool has_budget(const struct http_rules *rules)
{
    for (size_t i = 0; i < HTTP_BUDGET_COUNT; i++)
        if (rules->budgets[i])
            return true;
    return false;
}

bool decide_further_credential(const struct egress_grant *chosen, const struct egress_grant *other,
                               const struct http_request *request)
{
    if (other == chosen || !is_same_text(other->credential.header, USUAL_PLACES) ||
        has_budget(&other->http) || other->http.ca_file || chosen->http.ca_file ||
        other->http.allows_private != chosen->http.allows_private)
        return false;
    AUTO_POOL struct pool pool = {0};
    const struct question question = question_about(&pool, request);
    return fit_of(&question, &other->http) == FITS;
}

bool grant_names_host(const struct egress_grant *grant, const struct host *host)
{
    struct host at_its_port = *host;
    for (size_t i = 0; i < grant->http.hosts.count; i++) {
        const char *pattern = grant->http.hosts.items[i];
        const char *colon = strrchr(pattern, ':');
        at_its_port.port = colon ? (int)strtol(colon + 1, NULL, 10) : 0;
        if (host_matches(pattern, &at_its_port, ANY_PORT))
            return true;
    }
    return false;
}

static const struct egress_grant *grant_naming(const struct egress_grants *grants,
                                               const struct host *host)
{
    for (size_t i = 0; i < grants->count; i++)
        if (grant_names_host(&grants->items[i], host))
            return &grants->items[i];
    return NULL;
}

const struct egress_grant *decide_name(const struct egress_setup *setup, const struct host *host,
                                       struct egress_event *event)
{
    const struct egress_grant *grant = grant_naming(&setup->grants, host);
    if (grant)
        return grant;
    const struct egress_grant *offer = grant_naming(&setup->offers, host);
    SET_TEXT(event->field, "capabilities");
    if (offer)
        event_end(event, 0, "hosts",
                  "looking up %.100s needs the capability %s, which this contract does not hold",
                  event->host, offer->name);
    else
        event_end(event, 0, "hosts",
                  "looking up %.100s needs a capability with it among its hosts, and this contract "
                  "holds none",
                  event->host);
    return NULL;
}

static bool deny_metadata(struct egress_event *event)
{
    return deny(event, "metadata",
                "%.100s is a cloud's metadata service, which no capability can reach", event->host);
}

/* No grant reaches a metadata service, whatever it allows. */
static bool allows_address(const struct egress_grant *grant, const struct in6_addr *address,
                           struct egress_event *event)
{
    const char *restriction = address_restriction(address);
    const bool is_metadata = is_same_text(restriction, ADDRESS_METADATA);
    if (!restriction || (grant->http.allows_private && !is_metadata))
        return true;
    SET_TEXT(event->address, ip_format_bare(address).text);
    if (is_metadata)
        return deny_metadata(event);
    event_blame_capability(event, "allow_private");
    return deny(event, "allow_private",
                "%.100s is at a %s address, and the capability %s lacks allow_private", event->host,
                restriction, grant->name);
}

bool decide_route(const struct egress_setup *setup, const struct egress_grant *grant,
                  const struct http_request *request, const struct route *route,
                  struct egress_event *event)
{
    AUTO_POOL struct pool pool = {0};
    const struct question question = question_about(&pool, request);
    if (route->count == 0 && name_is_metadata(request->origin.host.name))
        return deny_metadata(event);
    for (size_t i = 0; i < route->count; i++)
        if (!allows_address(grant, &route->addresses[i], event))
            return false;

    bool is_private = route->count > 0;
    for (size_t i = 0; i < route->count; i++) {
        struct host host = {.port = request->origin.host.port};
        SET_TEXT(host.name, ip_format(&route->addresses[i]).text);
        if (!passes_deny_rules(&question, &host, setup, event))
            return false;
        is_private = is_private && address_restriction(&route->addresses[i]);
    }
    return !request->has_credential || request->origin.is_tls || is_private ||
           deny(event, "credential",
                "%.100s is not known to be at a private address, so the credential of %s is sent "
                "there only over https",
                event->host, event->capability);
}
