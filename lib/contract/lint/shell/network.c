/* Commands that reach other hosts. */
#include <string.h>
#include <strings.h>

#include "contract/lint/shell/programs.h"
#include "core/base/text.h"

static void check_request(const struct sh_call *call, struct sh_word url, const char *method)
{
    struct script *script = &call->shell->script;
    const char *end = url.text + strcspn(url.text, ":/" HOLE);
    bool lacks_scheme = *url.text != *HOLE && !starts_with(end, ":/");
    /* A bare word is more likely the value of an option that is not in the table. */
    if (lacks_scheme && (!memchr(url.text, '.', (size_t)(end - url.text)) || *url.text == '.'))
        return;
    sketch_request(script, sh_call_site(call, SHELL_HTTP, url.at),
                   lacks_scheme ? sketch_add(script, "http://", url.text) : url.text, method);
}

static void check_requests(const struct sh_call *call, const char *method)
{
    for (size_t i = 0; i < call->operands.count; i++)
        check_request(call, call->operands.items[i], method);
}

static const char *curl_method(const struct sh_call *call)
{
    const struct sh_word *chosen = sh_option(call, "X request");
    if (chosen)
        return chosen->text;
    if (sh_option(call, "I head"))
        return "HEAD";
    if (sh_option(call, "T upload-file"))
        return "PUT";
    bool has_body = sh_option(call, "d F data data-ascii data-binary data-raw data-urlencode "
                                    "form form-string json");
    return has_body && !sh_option(call, "G get") ? "POST" : "GET";
}

void sh_check_curl(struct sh_call *call)
{
    const struct sh_word *url = sh_option(call, "url");
    if (sh_option(call, "O remote-name") && !sh_option(call, "output-dir"))
        sh_check_write(call, SHELL_WRITE, (struct sh_word){".", call->at});
    if (sh_option(call, "unix-socket abstract-unix-socket"))
        return;
    if (url)
        check_request(call, *url, curl_method(call));
    check_requests(call, curl_method(call));
}

void sh_check_wget(struct sh_call *call)
{
    const struct sh_word *chosen = sh_option(call, "method");
    const struct sh_word *list = sh_option(call, "i input-file");
    const char *method = sh_option(call, "post-data post-file") ? "POST" : "GET";
    if (chosen || sh_option(call, "spider"))
        method = chosen ? chosen->text : "HEAD";
    if (!sh_option(call, "O P output-document directory-prefix spider") && call->operands.count > 0)
        sh_check_write(call, SHELL_WRITE, (struct sh_word){".", call->at});
    if (list)
        check_request(call, (struct sh_word){HOLE, list->at}, method);
    check_requests(call, method);
}

/* `address` is [scheme://][user@]host[:rest], or a bare IPv6 address. */
static void check_host(const struct sh_call *call, struct sh_word address)
{
    const char *start = strstr(address.text, "://");
    start = start ? start + strlen("://") : address.text;
    const char *user_end = memrchr(start, '@', strcspn(start, "/"));
    start = user_end ? user_end + 1 : start;
    size_t len = *start == '[' ? strcspn(++start, "]") : strcspn(start, ":/");
    if (strstr(start, "::") == start + len && !start[strspn(start, "0123456789abcdef:.")])
        len = strlen(start);
    checker_connect(call->shell->script.checker, sh_call_site(call, SHELL_CONNECT, address.at),
                    sketch_known(arena_strndup(&call->shell->script.arena, start, len)));
}

static bool is_remote(const char *path)
{
    return path[strcspn(path, ":/")] == ':' && !starts_with(path, "file:");
}

void sh_check_git(struct sh_call *call)
{
    struct sh_words operands = call->operands;
    if (operands.count < 2 ||
        !is_listed("clone fetch pull push ls-remote", bytes_of(operands.items[0].text)))
        return;
    struct sh_word remote = operands.items[1];
    bool is_clone = strcmp(operands.items[0].text, "clone") == 0;
    if (starts_with(remote.text, "http://") || starts_with(remote.text, "https://"))
        check_request(
            call,
            (struct sh_word){sketch_add(&call->shell->script, remote.text, "/" HOLE), remote.at},
            HOLE);
    else if (is_remote(remote.text))
        check_host(call, remote);
    if (is_clone && !sh_option(call, "C"))
        sh_check_write(call, SHELL_WRITE,
                       operands.count > 2 ? operands.items[2] : (struct sh_word){".", call->at});
}

void sh_check_connection(struct sh_call *call)
{
    for (size_t i = 0; i < call->operands.count; i++) {
        if (*call->operands.items[i].text != '+') { /* dig's options */
            check_host(call, call->operands.items[i]);
            return;
        }
    }
}

void sh_check_ssh(struct sh_call *call)
{
    if (!sh_option(call, "G O Q V"))
        sh_check_connection(call);
}

/* These three connect to the server that is named, and not to the name that they ask about. */
void sh_check_dig(struct sh_call *call)
{
    for (size_t i = 0; i < call->operands.count; i++) {
        if (*call->operands.items[i].text == '@') {
            check_host(call, call->operands.items[i]);
            return;
        }
    }
    sh_check_connection(call);
}

void sh_check_nslookup(struct sh_call *call)
{
    if (call->operands.count > 0)
        check_host(call, call->operands.items[call->operands.count - 1]);
}

void sh_check_whois(struct sh_call *call)
{
    const struct sh_word *server = sh_option(call, "h host");
    if (server)
        check_host(call, *server);
    else
        sh_check_connection(call);
}

void sh_check_netcat(struct sh_call *call)
{
    if (!sh_option(call, "l U listen unixsock"))
        sh_check_connection(call);
}

void sh_check_socat(struct sh_call *call)
{
    static const char *const kinds[] = {
        "tcp:",    "tcp4:", "tcp6:",       "tcp-connect:",     "udp:",
        "udp4:",   "udp6:", "udp-sendto:", "openssl-connect:", "ssl:",
        "openssl:"};
    for (size_t i = 0; i < call->operands.count; i++) {
        struct sh_word word = call->operands.items[i];
        for (size_t k = 0; k < LEN(kinds); k++)
            if (strncasecmp(word.text, kinds[k], strlen(kinds[k])) == 0)
                check_host(call, (struct sh_word){word.text + strlen(kinds[k]), word.at});
    }
}

/* Its long options have one dash. */
void sh_check_openssl(struct sh_call *call)
{
    for (size_t i = 1; i < call->arguments.count; i++) {
        const char *option = call->arguments.items[i - 1].text;
        if (strcmp(option, "-connect") == 0)
            check_host(call, call->arguments.items[i]);
        else if (is_listed("-out -keyout", bytes_of(option)))
            sh_check_write(call, SHELL_WRITE, call->arguments.items[i]);
    }
}

void sh_check_remote_copy(struct sh_call *call)
{
    for (size_t i = 0; i < call->operands.count; i++) {
        struct sh_word path = call->operands.items[i];
        if (is_remote(path.text))
            check_host(call, path);
        else if (i > 0 && i == call->operands.count - 1 && !sh_option(call, "n dry-run list-only"))
            sh_check_write(call, SHELL_WRITE, path);
    }
}
