#include "helper/egress/ca.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <pthread.h>

/* It starts in the past, since a pod's clock may be behind. */
enum { DAY_SECONDS = 24 * 60 * 60, VALID_DAYS = 90 };

struct x509_field {
    int nid; /* 0 ends a list */
    const char *value;
};

static EVP_PKEY *authority_key;
static X509 *authority;
static EVP_PKEY *server_key;
static SSL_CTX *server_context;

static bool add_extensions(X509 *certificate, X509 *signer, const struct x509_field *list)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, signer, certificate, NULL, NULL, 0);
    for (; list->nid; list++) {
        X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, list->nid, list->value);
        const bool is_added = extension && X509_add_ext(certificate, extension, -1);
        X509_EXTENSION_free(extension);
        if (!is_added)
            return false;
    }
    return true;
}

/* Before there is an authority, the certificate signs itself. */
static X509 *certify(EVP_PKEY *key, const char *name, const struct x509_field *extensions)
{
    X509 *made = X509_new();
    X509 *signer = authority ? authority : made;
    uint64_t serial;
    if (made && key && RAND_bytes((uint8_t *)&serial, sizeof serial) == 1 &&
        X509_set_version(made, X509_VERSION_3) &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial | 1) &&
        X509_gmtime_adj(X509_getm_notBefore(made), -DAY_SECONDS) &&
        X509_gmtime_adj(X509_getm_notAfter(made), (long)VALID_DAYS * DAY_SECONDS) &&
        X509_NAME_add_entry_by_NID(X509_get_subject_name(made), NID_commonName, MBSTRING_ASC,
                                   (const uint8_t *)name, -1, -1, 0) &&
        X509_set_issuer_name(made, X509_get_subject_name(signer)) && X509_set_pubkey(made, key) &&
        add_extensions(made, signer, extensions) && X509_sign(made, authority_key, EVP_sha256()))
        return made;
    X509_free(made);
    return NULL;
}

static bool fail_openssl(const char *verb, struct error *err)
{
    return fail(err, REASON_ISOLATION, "cannot %s a certificate authority: %s", verb,
                ERR_error_string(ERR_get_error(), NULL));
}

bool ca_create(struct error *err)
{
    /* Strict verifiers insist on each of these. */
    static const struct x509_field extensions[] = {
        {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign,cRLSign"},
        {NID_subject_key_identifier, "hash"},
        {0},
    };
    authority_key = EVP_EC_gen("P-256");
    authority = certify(authority_key, "sbx authority for one execution", extensions);
    return authority || fail_openssl("make", err);
}

bool ca_adopt(const char *pem, struct error *err)
{
    static char no_password[] = ""; /* so that OpenSSL never asks for one */
    BIO *text = BIO_new_mem_buf(pem, -1);
    authority = text ? PEM_read_bio_X509(text, NULL, NULL, no_password) : NULL;
    authority_key = authority ? PEM_read_bio_PrivateKey(text, NULL, NULL, no_password) : NULL;
    BIO_free(text);
    if (!authority_key || X509_check_private_key(authority, authority_key) != 1)
        return fail_openssl("read", err);
    return X509_cmp_current_time(X509_get0_notAfter(authority)) > 0 ||
           fail(err, REASON_ISOLATION, "the certificate authority of this sandbox has expired");
}

bool ca_write(bool with_key, struct buf *out, struct error *err)
{
    BIO *pem = BIO_new(BIO_s_mem());
    char *text;
    const bool is_written =
        pem && PEM_write_bio_X509(pem, authority) &&
        (!with_key || PEM_write_bio_PrivateKey(pem, authority_key, NULL, NULL, 0, NULL, NULL));
    if (is_written) {
        const long len = BIO_get_mem_data(pem, &text);
        buf_add(out, text, (size_t)len);
    }
    BIO_free(pem);
    return is_written || fail_openssl("write", err);
}

/* Left until the first connection, since a program waits for the authority to start. */
static void prepare_server(void)
{
    server_key = EVP_EC_gen("P-256");
    server_context = SSL_CTX_new(TLS_server_method());
    if (!server_context)
        return;
    SSL_CTX_set_min_proto_version(server_context, TLS1_2_VERSION);
    SSL_CTX_set_options(server_context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET |
                                            SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_session_cache_mode(server_context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(server_context, 0);
    SSL_CTX_set_read_ahead(server_context, 1);
}

static bool take_name(SSL *tls, struct host *host)
{
    const char *name = SSL_get_servername(tls, TLSEXT_NAMETYPE_host_name);
    struct host named;
    const struct ip_text address = ip_format(&host->address);
    if ((!name && !host->is_address) || !host_parse(bytes_of(name ? name : address.text), &named))
        return false;
    named.port = host->port;
    *host = named;
    return true;
}

/* OpenSSL calls this once it has read the client's hello. */
static int present_certificate(SSL *tls, void *context)
{
    struct host *host = context;
    if (!*host->name && !take_name(tls, host))
        return 0;
    char alternative[sizeof "DNS:" + HOST_LEN_MAX];
    snprintf(alternative, sizeof alternative, "%s:%s", host->is_address ? "IP" : "DNS",
             host->is_address ? ip_format_bare(&host->address).text : host->name);
    const struct x509_field extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid:always"},
        {NID_subject_alt_name, alternative},
        {0},
    };
    X509 *certificate = certify(server_key, "sbx-egress", extensions);
    const bool is_set = certificate && SSL_use_cert_and_key(tls, certificate, server_key, NULL, 1);
    X509_free(certificate);
    return is_set;
}

SSL *ca_new_tls(struct host *host)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_server);
    SSL *tls = server_context ? SSL_new(server_context) : NULL;
    if (tls)
        SSL_set_cert_cb(tls, present_certificate, host);
    return tls;
}
