#include "helper/egress/libcurl.h"

#include <dlfcn.h>
#include <pthread.h>

#include "core/base/error.h"

#define SONAME "libcurl.so.4"

struct libcurl libcurl;

static struct error failure;

static void load(void)
{
    void *library = dlopen(SONAME, RTLD_NOW);
    bool has_all = library;
#define FIND(name) has_all = has_all && (libcurl.name = dlsym(library, "curl_" #name));
    LIBCURL_FUNCTIONS(FIND)
#undef FIND
    if (!library)
        error_set(&failure, REASON_ISOLATION, "cannot load libcurl: %s", dlerror());
    else if (!has_all || libcurl.global_sslset(CURLSSLBACKEND_OPENSSL, NULL, NULL) != CURLSSLSET_OK)
        error_set(&failure, REASON_ISOLATION,
                  SONAME " must be 7.84 or later, and built with OpenSSL");
    else if (libcurl.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        error_set(&failure, REASON_ISOLATION, "libcurl cannot start");
}

const char *libcurl_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return failure.reason == REASON_NONE ? NULL : failure.message;
}
