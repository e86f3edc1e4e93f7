#include "core/crypto/sha256.h"

#include <string.h>

/* The low-level calls, linked statically, cost nothing at start. Loading libcrypto and its EVP
 * providers takes about as long as making the whole sandbox. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

static const char hex_digits[] = "0123456789abcdef";

_Static_assert(sizeof(struct sha256_stream) >= sizeof(SHA256_CTX), "a stream holds a context");

void sha256_begin(struct sha256_stream *stream)
{
    SHA256_Init((SHA256_CTX *)stream);
}

void sha256_add(struct sha256_stream *stream, struct bytes data)
{
    SHA256_Update((SHA256_CTX *)stream, data.data, data.len);
}

struct sha256 sha256_end(struct sha256_stream *stream)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256_Final(digest, (SHA256_CTX *)stream);

    struct sha256 out = {{0}};
    for (size_t i = 0; i < sizeof digest; i++) {
        out.hex[2 * i] = hex_digits[digest[i] >> 4];
        out.hex[2 * i + 1] = hex_digits[digest[i] & 15];
    }
    return out;
}

struct sha256 sha256_of(struct bytes data)
{
    struct sha256_stream stream;
    sha256_begin(&stream);
    sha256_add(&stream, data);
    return sha256_end(&stream);
}

bool is_sha256_hex(const char *text)
{
    return strspn(text, hex_digits) == SHA256_HEX_LEN && text[SHA256_HEX_LEN] == '\0';
}
