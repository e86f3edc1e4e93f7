#include "base/sha256.h"

#include <string.h>

/* The low-level calls, linked statically, cost nothing at start. Loading libcrypto and its EVP
 * providers takes about as long as making the whole sandbox. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

static const char hex_digits[] = "0123456789abcdef";

struct sha256 sha256_of(struct bytes data)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256_CTX context;
    SHA256_Init(&context);
    SHA256_Update(&context, data.data, data.len);
    SHA256_Final(digest, &context);

    struct sha256 out = {{0}};
    for (size_t i = 0; i < sizeof digest; i++) {
        out.hex[2 * i] = hex_digits[digest[i] >> 4];
        out.hex[2 * i + 1] = hex_digits[digest[i] & 15];
    }
    return out;
}

bool is_sha256_hex(const char *text)
{
    return strspn(text, hex_digits) == SHA256_HEX_LEN && text[SHA256_HEX_LEN] == '\0';
}
