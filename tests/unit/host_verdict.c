/* host_verdict [--allow-private] HOST...: what the proxy makes of each, without looking it up or
 * connecting. A name is judged as for an upstream proxy that resolves it. */
#include <stdio.h>
#include <string.h>

#include "helper/egress/address.h"
#include "helper/egress/decide.h"

static const char *verdict_on(const struct egress_grant *grant, const char *text)
{
    struct http_request request = {.method = "GET", .path = "/"};
    struct host *host = &request.origin.host;
    struct egress_event event = {0};
    if (!host_parse(bytes_of(text), host))
        return "invalid";
    const struct route route = {.addresses = {host->address}, .count = host->is_address};
    if (decide_route(&(struct egress_setup){0}, grant, &request, &route, &event))
        return host->is_address ? "allowed" : "name";
    return host->is_address ? address_restriction(&host->address) : "metadata";
}

int main(int argc, char **argv)
{
    struct egress_grant grant = {"web"};
    grant.http.allows_private = argc > 1 && strcmp(argv[1], "--allow-private") == 0;
    for (int i = 1 + grant.http.allows_private; i < argc; i++)
        puts(verdict_on(&grant, argv[i]));
    return 0;
}
