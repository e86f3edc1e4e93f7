#include "run/network/java_keystore.h"

#define OPENSSL_SUPPRESS_DEPRECATED /* as in core/crypto/sha256.c */
#include <openssl/sha.h>

#define JKS_MAGIC 0xfeedfeedU
enum { JKS_VERSION = 2, JKS_TRUSTED_CERTIFICATE = 2 };

static void add_number(struct buf *out, size_t width, uint64_t number)
{
    while (width-- > 0)
        buf_add_char(out, (char)(number >> 8 * width));
}

static void add_counted(struct buf *out, size_t width, struct bytes data)
{
    add_number(out, width, data.len);
    buf_add(out, data.data, data.len);
}

void java_keystore_write(struct bytes certificate, struct buf *out)
{
    /* The checksum covers the password in UTF-16, a phrase that the format fixes, and the store. */
    static const char prefix[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";
    const size_t start = out->len;
    add_number(out, 4, JKS_MAGIC);
    add_number(out, 4, JKS_VERSION);
    add_number(out, 4, 1); /* the count of entries */
    add_number(out, 4, JKS_TRUSTED_CERTIFICATE);
    add_counted(out, 2, bytes_of("sbx"));
    add_number(out, 8, 0); /* when it was added */
    add_counted(out, 2, bytes_of("X.509"));
    add_counted(out, 4, certificate);

    SHA_CTX context;
    uint8_t checksum[SHA_DIGEST_LENGTH];
    SHA1_Init(&context);
    SHA1_Update(&context, prefix, sizeof prefix - 1);
    SHA1_Update(&context, out->data + start, out->len - start);
    SHA1_Final(checksum, &context);
    buf_add(out, checksum, sizeof checksum);
}
