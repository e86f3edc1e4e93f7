/* The certificate authority of one execution. Its key exists only in this process's memory. */
#pragma once

#include <openssl/ssl.h>

#include "base/error.h"
#include "policy/host.h"

/* Call once, before the lockdown, since OpenSSL reads its configuration. Appends PEM. */
MUST_USE bool issuer_create(struct buf *certificate, struct error *err);

/* The server's end of a TLS connection, with a certificate for `host`. NULL on failure. */
SSL *issuer_impersonate(const struct host *host);
