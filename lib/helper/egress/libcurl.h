/* libcurl, loaded once the proxy is ready. It and its thirty libraries take longer to load than a
 * sandbox takes to start, and need not hold the program up. */
#pragma once

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

/* clang-format off */
#define LIBCURL_FUNCTIONS(X) \
    X(global_init) X(global_sslset) X(slist_append) \
    X(easy_init) X(easy_cleanup) X(easy_setopt) X(easy_getinfo) X(easy_pause) \
    X(easy_send) X(easy_recv) X(easy_strerror) X(multi_init) X(multi_cleanup) \
    X(multi_add_handle) X(multi_remove_handle) X(multi_perform) X(multi_wait) X(multi_info_read)
/* clang-format on */

struct libcurl {
#define DECLARE(name) __typeof__(curl_##name) *(name);
    LIBCURL_FUNCTIONS(DECLARE)
#undef DECLARE
};

/* Valid once libcurl_load has succeeded. */
extern struct libcurl libcurl;

/* Returns why it cannot be loaded, or NULL. Any thread may call it, any number of times. */
const char *libcurl_load(void);
