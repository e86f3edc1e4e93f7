/* sbx-launcher: process 1 of a template, which starts the sandboxes that are made from it. Only
 * sbx-run starts it. */
#include <stdio.h>
#include <unistd.h>

#include "core/base/reason.h"
#include "sandbox/jail/template.h"

int main(int argc, char *argv[])
{
    if (argc != 2 || getpid() != 1) {
        (void)fputs("sbx-launcher " SBX_VERSION ": only sbx-run starts this\n", stderr);
        return EXIT_USAGE;
    }
    return launcher_serve(argv[1]) ? EXIT_WELL : EXIT_HOST;
}
