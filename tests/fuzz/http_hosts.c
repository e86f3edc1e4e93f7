/* Hosts as a program looks them up, as no_proxy lists them, and as people type them. */
#include <string.h>

#include "cli/exec/host_argument.h"
#include "documents.h"
#include "helper/egress/no_proxy.h"
#include "sandbox/jail/lookups.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    AUTO_POOL struct pool pool = {0};
    const struct bytes input = {(const char *)data, len};
    struct lookups lookups = {0};
    if (lookups_add(&lookups, input)) {
        require(!lookups_add(&lookups, input), "a name is noted once");
        require(strspn(lookups.names, "abcdefghijklmnopqrstuvwxyz0123456789-._ ") ==
                    strlen(lookups.names),
                "a name is safe to print");
    }

    const char *text = pool_strndup(&pool, input.data, len);
    struct host host;
    require(host_parse(bytes_of("10.1.2.3:443"), &host), "an address is a host");
    (void)no_proxy_covers(text, &host);
    struct host_argument argument;
    if (host_argument_parse(&pool, text, &argument, &(struct error){0}))
        require(host_pattern_is_valid(argument.patterns.items[0]), "a policy takes what was typed");
    return 0;
}
