#include "core/crypto/ed25519.h"

#include <dlfcn.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <pthread.h>
#include <string.h>

#include "core/base/text.h"
#include "core/os/file_load.h"

#define SONAME "libcrypto.so." OPENSSL_MSTR(OPENSSL_SHLIB_VERSION)
#define KEY_FILE_MAX (16 * KIB)

#define FUNCTIONS(X)                \
    X(BIO_free)                     \
    X(BIO_new_mem_buf)              \
    X(EVP_DigestSign)               \
    X(EVP_DigestSignInit)           \
    X(EVP_DigestVerify)             \
    X(EVP_DigestVerifyInit)         \
    X(EVP_MD_CTX_free)              \
    X(EVP_MD_CTX_new)               \
    X(EVP_PKEY_free)                \
    X(EVP_PKEY_get_raw_private_key) \
    X(EVP_PKEY_get_raw_public_key)  \
    X(EVP_PKEY_is_a)                \
    X(EVP_PKEY_new_raw_private_key) \
    X(EVP_PKEY_new_raw_public_key)  \
    X(PEM_read_bio_PUBKEY)          \
    X(PEM_read_bio_PrivateKey)

#define DECLARE(name) __typeof__(name) *(name);
static struct {
    FUNCTIONS(DECLARE)
} crypto;
static struct error load_err;

static void *find(void *library, const char *name)
{
    void *function = library ? dlsym(library, name) : NULL;
    if (!function && load_err.reason == REASON_NONE)
        error_set(&load_err, REASON_RUNTIME_MISSING, "signatures need OpenSSL's " SONAME ": %s",
                  dlerror());
    return function;
}

static void load_once(void)
{
    void *library = dlopen(SONAME, RTLD_NOW);
#define RESOLVE(name) crypto.name = (__typeof__(name) *)find(library, #name);
    FUNCTIONS(RESOLVE)
}

static bool load(struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    if (load_err.reason == REASON_NONE)
        return true;
    *err = load_err;
    return false;
}

static void key_free(EVP_PKEY **key)
{
    crypto.EVP_PKEY_free(*key);
}

static void context_free(EVP_MD_CTX **context)
{
    crypto.EVP_MD_CTX_free(*context);
}

/* Left to ask for one, OpenSSL may read it from stdin, which carries the documents. */
/* NOLINTNEXTLINE(readability-non-const-parameter): OpenSSL's signature */
static int refuse_passphrase(char *passphrase, int size, int is_writing, void *context)
{
    (void)passphrase, (void)size, (void)is_writing, (void)context;
    return -1;
}

/* `secret` is NULL for the file of a public key. */
static bool decode_key(struct bytes pem, uint8_t *secret, struct public_key *public_key)
{
    BIO *input = crypto.BIO_new_mem_buf(pem.data, (int)pem.len);
    if (!input)
        return false;
    CLEANUP(key_free)
    EVP_PKEY *key = secret ? crypto.PEM_read_bio_PrivateKey(input, NULL, refuse_passphrase, NULL)
                           : crypto.PEM_read_bio_PUBKEY(input, NULL, refuse_passphrase, NULL);
    crypto.BIO_free(input);
    size_t len = ED25519_KEY_BYTES;
    return key && crypto.EVP_PKEY_is_a(key, "ED25519") &&
           crypto.EVP_PKEY_get_raw_public_key(key, public_key->bytes, &len) == 1 &&
           (!secret || crypto.EVP_PKEY_get_raw_private_key(key, secret, &len) == 1);
}

static bool load_key(const char *path, uint8_t *secret, struct public_key *public_key,
                     struct error *err)
{
    AUTO_BUF struct buf pem = {0};
    if (!load(err))
        return false;
    if (!file_load("the key", path, KEY_FILE_MAX, &pem, err))
        return false;
    const bool is_key = pem.len > 0 && decode_key(buf_bytes(&pem), secret, public_key);
    const bool is_text = is_utf8_text(buf_bytes(&pem));
    if (pem.data)
        explicit_bzero(pem.data, pem.len);
    if (!is_key && !is_text)
        return fail(err, REASON_BAD_INPUT, "%s is not a key in PEM: " NOT_UTF8_TEXT, path);
    return is_key ||
           fail(err, REASON_BAD_INPUT, "%s is not %s", path,
                secret ? "an Ed25519 private key in PEM without a passphrase; make one with: "
                         "openssl genpkey -algorithm ed25519"
                       : "an Ed25519 public key in PEM; make one with: openssl pkey -pubout");
}

bool private_key_load(const char *path, struct private_key *out, struct error *err)
{
    return load_key(path, out->bytes, &out->public_key, err);
}

bool public_key_load(const char *path, struct public_key *out, struct error *err)
{
    return load_key(path, NULL, out, err);
}

bool public_key_equals(const struct public_key *a, const struct public_key *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

bool ed25519_sign(const struct private_key *key, struct bytes message, struct signature *out,
                  struct error *err)
{
    if (!load(err))
        return false;
    CLEANUP(key_free)
    EVP_PKEY *signer =
        crypto.EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, key->bytes, sizeof key->bytes);
    CLEANUP(context_free) EVP_MD_CTX *context = crypto.EVP_MD_CTX_new();
    size_t len = sizeof out->bytes;
    return (signer && context &&
            crypto.EVP_DigestSignInit(context, NULL, NULL, NULL, signer) == 1 &&
            crypto.EVP_DigestSign(context, out->bytes, &len, (const uint8_t *)message.data,
                                  message.len) == 1) ||
           fail(err, REASON_RUNTIME_MISSING, "this host's OpenSSL cannot sign with Ed25519");
}

bool ed25519_verify(const struct public_key *key, struct bytes message,
                    const struct signature *signature, struct error *err)
{
    if (!load(err))
        return false;
    CLEANUP(key_free)
    EVP_PKEY *signer =
        crypto.EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, key->bytes, sizeof key->bytes);
    CLEANUP(context_free) EVP_MD_CTX *context = crypto.EVP_MD_CTX_new();
    if (!signer || !context || crypto.EVP_DigestVerifyInit(context, NULL, NULL, NULL, signer) != 1)
        return fail(err, REASON_RUNTIME_MISSING, "this host's OpenSSL cannot verify Ed25519");
    return crypto.EVP_DigestVerify(context, signature->bytes, sizeof signature->bytes,
                                   (const uint8_t *)message.data, message.len) == 1 ||
           fail(err, REASON_SIGNATURE,
                "the signature does not fit: it was made for something else, or was changed");
}
