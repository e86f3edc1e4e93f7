/* Calls that reach other hosts, and the URLs that they are given, which are kept as their text. */
#include <string.h>

#include "contract/lint/javascript/apis.h"
#include "core/base/text.h"

static bool has_scheme(const char *url)
{
    return url[strcspn(url, ":/?#" HOLE)] == ':';
}

/* What stands between :// and the path, or nothing. */
static struct bytes authority_of(const char *url)
{
    const char *start = has_scheme(url) ? strstr(url, "://") : NULL;
    if (!start)
        return (struct bytes){0};
    start += strlen("://");
    return (struct bytes){start, strcspn(start, "/?#")};
}

static const char *resolve_url(struct script *script, const char *base, const char *url)
{
    struct bytes authority = authority_of(base);
    if (has_scheme(url) || *url == *HOLE)
        return url;
    if (!authority.data || starts_with(url, "//"))
        return HOLE;
    const char *path = authority.data + authority.len;
    const char *slash = memrchr(path, '/', strcspn(path, "?#"));
    const char *end = *url == '/' || !slash ? path : slash;
    const char *kept = arena_strndup(&script->arena, base, (size_t)(end - base));
    return partial_add(script, *url == '/' ? kept : partial_add(script, kept, "/"), url);
}

struct js_value js_url_part(struct js_walk *walk, const char *url, const char *name)
{
    struct bytes host = authority_of(url);
    if (strcmp(name, "href") == 0)
        return js_text(url);
    if (!host.data || strcspn(host.data, "@[" HOLE) < host.len)
        return JS_UNKNOWN;
    const char *path = host.data + host.len;
    size_t name_len = strcspn(host.data, ":/?#");
    if (strcmp(name, "port") == 0 && name_len == host.len)
        return JS_UNDEFINED;
    struct bytes part = host;
    if (strcmp(name, "hostname") == 0)
        part.len = name_len;
    else if (strcmp(name, "port") == 0)
        part = (struct bytes){host.data + name_len + 1, host.len - name_len - 1};
    else if (strcmp(name, "origin") == 0)
        part = (struct bytes){url, (size_t)(path - url)};
    else if (strcmp(name, "pathname") == 0 && *path == '/')
        part = (struct bytes){path, strcspn(path, "?#")};
    else if (strcmp(name, "host") != 0)
        return JS_UNKNOWN;
    return js_text(arena_strndup(&walk->script.arena, part.data, part.len));
}

/* `otherwise` if the options are sure not to have it. */
static const char *option(struct js_walk *walk, struct js_value options, const char *name,
                          const char *otherwise)
{
    if (options.kind == VALUE_NOTHING || options.kind == VALUE_FUNCTION ||
        options.kind == VALUE_TEXT)
        return otherwise;
    struct js_value value = js_get(walk, options, js_key(walk, js_text(name)));
    return value.kind == VALUE_NOTHING ? otherwise : js_text_of(value);
}

/* Of two options that mean the same, the one that says more. */
static const char *either_option(struct js_walk *walk, struct js_value options, const char *name,
                                 const char *synonym, const char *otherwise)
{
    bool prefers_synonym = !js_own(walk, options, name) && js_own(walk, options, synonym);
    return option(walk, options, prefers_synonym ? synonym : name, otherwise);
}

static struct js_value make_url(const struct js_call *call)
{
    return js_text(resolve_url(&call->walk->script, js_text_of(js_argument(call, 1)),
                               js_text_of(js_argument(call, 0))));
}

static struct js_value make_request(const struct js_call *call)
{
    struct js_walk *walk = call->walk;
    struct js_value request = js_new_object(walk);
    js_spread(walk, request, js_argument(call, 1), 0);
    js_put(walk, request, js_key(walk, js_text("url")), js_argument(call, 0));
    return request;
}

static struct js_value make_client(const struct js_call *call)
{
    struct js_value client = js_api_named(call->walk, "axios");
    struct js_value settings = js_argument(call, 0);
    client.object = settings.kind == VALUE_OBJECT ? settings.object : NULL;
    return client;
}

/* A socket's methods are listed under the name of what makes it. */
static struct js_value make_socket(const struct js_call *call)
{
    js_escape_arguments(call);
    return call->callee;
}

static const char *with_base_url(const struct js_call *call, struct js_value options,
                                 const char *url)
{
    struct js_walk *walk = call->walk;
    if (!js_own(walk, options, "baseURL") && call->callee.object)
        options = (struct js_value){VALUE_OBJECT, .object = call->callee.object};
    if (has_scheme(url) || !js_own(walk, options, "baseURL"))
        return url;
    const char *base = option(walk, options, "baseURL", HOLE);
    return partial_resolve(&walk->script, base, *url == *HOLE ? "./" HOLE : url + (*url == '/'));
}

static struct js_value check_fetch(const struct js_call *call)
{
    struct js_walk *walk = call->walk;
    struct js_value first = js_argument(call, 0);
    struct js_value options = js_argument(call, 1);
    const char *url = js_text_of(first);
    const char *method = "GET";
    if (first.kind == VALUE_OBJECT) {
        url = either_option(walk, first, "url", "uri", HOLE);
        method = option(walk, first, "method", method);
        options = options.kind == VALUE_OBJECT ? options : first;
    }
    const char *verb = js_callee_member(call);
    if (is_listed("get head post put patch delete del options", bytes_of(verb)))
        method = strcmp(verb, "del") == 0 ? "delete" : verb;
    else
        method = option(walk, options, "method", method);
    partial_request(&walk->script, js_call_site(call), with_base_url(call, options, url), method);
    return JS_UNKNOWN;
}

static const char *url_of_options(const struct js_call *call, struct js_value options)
{
    struct js_walk *walk = call->walk;
    const char *host = either_option(walk, options, "hostname", "host", "localhost");
    /* An open object is unlikely to gain a port, and with none the host can be judged. */
    const char *port = js_own(walk, options, "port") ? option(walk, options, "port", "") : "";
    bool is_ipv6 = *host != '[' && strchr(host, ':') != strrchr(host, ':');
    AUTO_BUF struct buf url = {0};
    buf_printf(&url, is_ipv6 ? "%s://[%s]%s%s%s" : "%s://%s%s%s%s",
               starts_with(call->callee.api->text, "https") ? "https" : "http", host,
               *port ? ":" : "", port, *option(walk, options, "path", "/") == '/' ? "" : "/");
    return partial_add(&walk->script, buf_text(&url), option(walk, options, "path", "/"));
}

static struct js_value check_http(const struct js_call *call)
{
    struct js_walk *walk = call->walk;
    struct js_value first = js_argument(call, 0);
    struct js_value options = first.kind == VALUE_OBJECT ? first : js_argument(call, 1);
    if (js_own(walk, options, "socketPath"))
        return JS_UNKNOWN;
    const char *url = first.kind == VALUE_OBJECT ? url_of_options(call, first) : js_text_of(first);
    const char *method = option(walk, options, "method", "GET");
    if (strcmp(js_callee_member(call), "connect") == 0) { /* its requests come later */
        url = resolve_url(&walk->script, url, "/" HOLE);
        method = HOLE;
    }
    partial_request(&walk->script, js_call_site(call), url, method);
    return JS_UNKNOWN;
}

static struct js_value check_host(const struct js_call *call, const char *host)
{
    checker_connect(call->walk->script.checker, js_call_site(call), partial_known(host));
    return JS_UNKNOWN;
}

/* Takes options, a path, or a port and perhaps a host. */
static struct js_value check_connect(const struct js_call *call)
{
    struct js_value first = js_argument(call, 0);
    struct js_value second = js_argument(call, 1);
    if (first.kind == VALUE_OBJECT || second.kind == VALUE_OBJECT)
        return check_host(call, option(call->walk, first.kind == VALUE_OBJECT ? first : second,
                                       "host", "localhost"));
    if (second.kind != VALUE_NOTHING && second.kind != VALUE_FUNCTION)
        return check_host(call, js_text_of(second));
    return check_host(call, first.kind == VALUE_UNKNOWN ? HOLE : "localhost");
}

static struct js_value check_lookup(const struct js_call *call)
{
    return check_host(call, js_text_of(js_argument(call, 0)));
}

/* The host comes last, but for a callback. */
static struct js_value check_datagram(const struct js_call *call)
{
    size_t count = js_element_count(call->arguments);
    if (count > 0 && js_argument(call, count - 1).kind == VALUE_FUNCTION)
        count--;
    bool has_host = count == 3 || count == 5;
    return has_host ? check_host(call, js_text_of(js_argument(call, count - 1))) : JS_UNKNOWN;
}

const struct js_api js_network_apis[] = {
    {NULL, "fetch axios got ky request superagent", check_fetch, JS_RULE_HTTP},
    {NULL, "WebSocket EventSource", check_fetch, JS_RULE_HTTP},
    {"axios got ky request superagent", "get head post put patch delete del options request stream",
     check_fetch, JS_RULE_HTTP},
    {"undici", "request stream", check_fetch, JS_RULE_HTTP},
    {"axios", "create", make_client},
    {"http https", "get request", check_http, JS_RULE_HTTP},
    {"http2", "connect", check_http, JS_RULE_HTTP},
    {"net", "connect createConnection", check_connect, JS_RULE_CONNECT},
    {"tls net.Socket dgram.createSocket", "connect", check_connect, JS_RULE_CONNECT},
    {"net", "Socket", make_socket},
    {"dgram", "createSocket", make_socket},
    {"dgram.createSocket", "send", check_datagram, JS_RULE_CONNECT},
    {"dns", "lookup resolve resolve4 resolve6 resolveAny resolveMx resolveTxt", check_lookup,
     JS_RULE_CONNECT},
    {NULL, "URL", make_url},
    {NULL, "Request", make_request},
    {0},
};
