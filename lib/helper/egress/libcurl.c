#include "helper/egress/libcurl.h"

#include <dlfcn.h>
#include <pthread.h>

#define SONAME "libcurl.so.4"

struct libcurl libcurl;

static bool is_loaded;
static struct error failure;

static void *find(void *library, const char *name, bool *has_all)
{
    void *function = dlsym(library, name);
    *has_all = *has_all && function;
    return function;
}

static bool load(struct error *err)
{
    void *library = dlopen(SONAME, RTLD_NOW);
    if (!library)
        return fail(err, REASON_ISOLATION, "cannot load libcurl: %s", dlerror());
    bool has_all = true;
#define FIND(name) libcurl.name = find(library, "curl_" #name, &has_all);
    LIBCURL_FUNCTIONS(FIND)
#undef FIND
    if (!has_all || libcurl.global_sslset(CURLSSLBACKEND_OPENSSL, NULL, NULL) != CURLSSLSET_OK)
        return fail(err, REASON_ISOLATION, SONAME " must be 7.84 or later, and built with OpenSSL");
    return libcurl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ||
           fail(err, REASON_ISOLATION, "libcurl cannot start");
}

static void load_once(void)
{
    is_loaded = load(&failure);
}

bool libcurl_load(struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    if (!is_loaded)
        *err = failure;
    return is_loaded;
}
