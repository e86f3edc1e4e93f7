/* sbx-agent: the supervisor inside a pod, and the step server of a live sandbox. Only a runner
 * starts it. */
#include <stdio.h>
#include <string.h>

#include "helper/agent/agent.h"
#include "helper/steps/server.h"
#include "sandbox/wire/layout.h"

static const struct {
    const char *argument;
    bool (*run)(struct error *err);
} roles[] = {
    {LAYOUT_SERVE, agent_serve},
    {LAYOUT_RELAY, agent_relay},
    {STEP_SERVER_ARGUMENT, steps_serve},
};

int main(int argc, char *argv[])
{
    for (size_t i = 0; argc == 2 && i < LEN(roles); i++) {
        struct error err;
        if (strcmp(argv[1], roles[i].argument) != 0)
            continue;
        if (roles[i].run(&err))
            return EXIT_WELL;
        (void)fprintf(stderr, "sbx-agent: %s\n", err.message);
        return EXIT_HOST;
    }
    (void)fputs("sbx-agent " SBX_VERSION ": only sbx-pod starts this, inside a pod, or a runner "
                "for a live session\n",
                stderr);
    return EXIT_USAGE;
}
