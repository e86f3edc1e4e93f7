/* host_verdict HOST...: what the proxy makes of each, without looking it up or connecting. */
#include <stdio.h>

#include "egress/address.h"
#include "egress/decide.h"

static const char *verdict_on(const char *text)
{
    const struct egress_grant grant = {"web"};
    struct host host;
    if (!host_parse(bytes_of(text), &host))
        return "invalid";
    if (!host.is_address)
        return "name";
    if (decide_address(&grant, &host.address, &(struct egress_event){0}))
        return "public";
    return address_restriction(&host.address);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        puts(verdict_on(argv[i]));
    return 0;
}
