/* sbx-inspect: looks into one run's artifacts. Only runners start it; see
 * helper/inspect/protocol.h. */
#include <stdio.h>
#include <unistd.h>

#include "core/json/json.h"
#include "core/os/packet.h"
#include "helper/inspect/protocol.h"

int main(int argc, char **argv)
{
    if (argc != 1 || !is_packet_socket(INSPECT_SOCKET_FD)) {
        fprintf(stderr, "%s: only an sbx runner starts this program\n",
                argc ? *argv : "sbx-inspect");
        return EXIT_USAGE;
    }
    struct error err = {0};
    doc_init();
    const bool has_served = inspector_serve(&err);
    if (!has_served)
        (void)packet_send(INSPECT_SOCKET_FD, INSPECT_FAILURE, bytes_of(err.message), -1);
    _exit(has_served ? EXIT_WELL : EXIT_HOST); /* exit(3) needs calls that it has given up */
}
