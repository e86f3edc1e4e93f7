/* sbx-egress: the HTTP proxy of one execution. Only runners start it; see helper/egress/protocol.h.
 */
#include <stdio.h>
#include <unistd.h>

#include "helper/egress/ca.h"
#include "helper/egress/lockdown.h"
#include "helper/egress/server.h"

static bool serve(struct pool *pool, struct proxy_server *proxy, struct error *err)
{
    const struct egress_setup *setup = &proxy->setup;
    AUTO_BUF struct buf pem = {0};
    return (setup->authority ? ca_adopt(setup->authority, err) : ca_create(err)) &&
           ca_write(setup->only_makes_authority, &pem, err) &&
           proxy_server_prepare(pool, proxy, err) && egress_lock_down(err) &&
           packet_send(CHANNEL_FD, MESSAGE_READY, buf_bytes(&pem), -1) &&
           (setup->only_makes_authority || server_run(proxy, err));
}

int main(int argc, char **argv)
{
    if (argc != 1 || !is_packet_socket(CHANNEL_FD)) {
        fprintf(stderr, "%s: only an sbx runner starts this program\n",
                argc ? *argv : "sbx-egress");
        return EXIT_USAGE;
    }
    struct pool pool = {0};
    struct proxy_server proxy = {0};
    struct error err = {0};
    doc_init();
    const bool has_served = lockdown_begin(CHANNEL_FD, &err) &&
                            channel_await_setup(CHANNEL_FD, &pool, &proxy.setup, &err) &&
                            serve(&pool, &proxy, &err);
    if (!has_served)
        (void)packet_send(CHANNEL_FD, MESSAGE_FAILURE, bytes_of(err.message), -1);
    /* Threads are still inside the libraries that exit(3) would tear down. */
    _exit(has_served ? EXIT_WELL : EXIT_HOST);
}
