/* Ed25519 from OpenSSL. The shared libcrypto is loaded by the first call, so that a tool which
 * meets no signature does not pay for it. Threads may call at once. */
#pragma once

#include "core/base/buf.h"
#include "core/base/error.h"

enum { ED25519_KEY_BYTES = 32, ED25519_SIGNATURE_BYTES = 64 };

struct public_key {
    uint8_t bytes[ED25519_KEY_BYTES];
};

struct private_key {
    uint8_t bytes[ED25519_KEY_BYTES];
    struct public_key public_key;
};

struct signature {
    uint8_t bytes[ED25519_SIGNATURE_BYTES];
};

/* From PEM files, as openssl-genpkey(1) and `openssl pkey -pubout` write them. */
MUST_USE bool private_key_load(const char *path, struct private_key *out, struct error *err);
MUST_USE bool public_key_load(const char *path, struct public_key *out, struct error *err);
bool public_key_equals(const struct public_key *a, const struct public_key *b);

MUST_USE bool ed25519_sign(const struct private_key *key, struct bytes message,
                           struct signature *out, struct error *err);
MUST_USE bool ed25519_verify(const struct public_key *key, struct bytes message,
                             const struct signature *signature, struct error *err);
