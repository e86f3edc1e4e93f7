/* sbx-agent: the supervisor inside a pod. Only sbx-pod starts it. */
#include <stdio.h>
#include <string.h>

#include "helper/agent/agent.h"
#include "sandbox/wire/layout.h"

int main(int argc, char *argv[])
{
    const bool serves = argc == 2 && strcmp(argv[1], LAYOUT_SERVE) == 0;
    if (!serves && (argc != 2 || strcmp(argv[1], LAYOUT_RELAY) != 0)) {
        (void)fputs("sbx-agent " SBX_VERSION ": only sbx-pod starts this, inside a pod\n", stderr);
        return EXIT_USAGE;
    }
    struct error err;
    if (serves ? agent_serve(&err) : agent_relay(&err))
        return EXIT_WELL;
    (void)fprintf(stderr, "sbx-agent: %s\n", err.message);
    return EXIT_HOST;
}
