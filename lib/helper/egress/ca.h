/* The certificate authority of one execution. Its key exists only in this process's memory. */
#pragma once

#include <openssl/ssl.h>

#include "contract/policy/host.h"
#include "core/base/error.h"

/* Call once, before the lockdown, since OpenSSL reads its configuration. Appends PEM. */
MUST_USE bool ca_create(struct buf *certificate, struct error *err);

/* The server's end of a TLS connection, with a certificate for `host`. If that has no name, the
 * handshake gives it the client's (SNI), or else its address. NULL on failure. */
SSL *ca_new_tls(struct host *host);
