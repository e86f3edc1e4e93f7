/* The certificate authority of one execution, or of all steps in one live sandbox. Its key exists
 * only in memory, and never in a sandbox. */
#pragma once

#include <openssl/ssl.h>

#include "contract/policy/host.h"
#include "core/base/error.h"

/* Call one of these once, before the lockdown, since OpenSSL reads its configuration. The second
 * takes what ca_write gave with the key. */
MUST_USE bool ca_create(struct error *err);
MUST_USE bool ca_adopt(const char *pem, struct error *err);

/* Appends the certificate as PEM, and then the key if that is asked for. */
MUST_USE bool ca_write(bool with_key, struct buf *out, struct error *err);

/* The server's end of a TLS connection, with a certificate for `host`. If that has no name, the
 * handshake gives it the client's (SNI), or else its address. NULL on failure. */
SSL *ca_new_tls(struct host *host);
