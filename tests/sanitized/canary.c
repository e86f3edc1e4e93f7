/* canary [undefined]
 * Commits an error while confined as the proxy is. watch.sh makes sure that it hears of it. */
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "helper/egress/lockdown.h"

int main(int argc, char **argv)
{
    (void)argv;
    struct error err;
    if (!lockdown_begin(STDERR_FILENO + 1, &err) || !egress_lock_down(&err))
        return EXIT_FAILURE;
    if (argc > 1)
        return INT_MAX - 1 + argc;
    char *volatile byte = calloc(1, 1);
    const char beyond = byte[argc];
    free(byte);
    return beyond;
}
