#include "run/network/environment.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "core/os/fd.h"
#include "run/network/proxy_clients.h"

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* As for OpenSSL, a file that is not there adds no trust. The system's own is trusted already, in a
 * way that costs each connection far less. */
static const char *extra_authorities(void)
{
    const char *path = variable("SSL_CERT_FILE");
    struct stat named;
    struct stat system;
    if (!path || stat(path, &named) != 0 || !S_ISREG(named.st_mode) || named.st_size == 0)
        return NULL;
    const bool is_systems =
        stat(SYSTEM_CA_FILE, &system) == 0 && stat_is_same_file(&named, &system);
    return is_systems ? NULL : path;
}

struct egress_environment egress_environment_read(void)
{
    const char *for_all = variable("all_proxy") ?: variable("ALL_PROXY");
    return (struct egress_environment){
        .https_proxy = variable("https_proxy") ?: variable("HTTPS_PROXY") ?: for_all,
        .http_proxy = variable("http_proxy") ?: variable("HTTP_PROXY") ?: for_all,
        .no_proxy = variable("no_proxy") ?: variable("NO_PROXY"),
        .ca_file = extra_authorities(),
    };
}
