/* Commands that reach other hosts. */
#include <string.h>
#include <strings.h>

#include "contract/lint/shell/programs.h"
#include "core/base/text.h"

static void check_request(const struct sh_call *call, struct sh_word url, const char *method)
{
    const char *end = url.text + strcspn(url.text, ":/" HOLE);
    bool lacks_scheme = *url.text != *HOLE && !starts_with(end, ":/");
    /* A bare word is more likely the value of an option that is not in the table. */
    if (lacks_scheme && (!memchr(url.text, '.', (size_t)(end - url.text)) || *url.text == '.'))
        return;
    partial_request(call->script, sh_call_site(call, SHELL_HTTP, url.at),
                    lacks_scheme ? partial_add(call->script, "http://", url.text) : url.text,
                    method);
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

static void check_curl(struct sh_call *call)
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

static void check_wget(struct sh_call *call)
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
    checker_connect(call->script->checker, sh_call_site(call, SHELL_CONNECT, address.at),
                    partial_known(arena_strndup(&call->script->arena, start, len)));
}

static bool is_remote(const char *path)
{
    return path[strcspn(path, ":/")] == ':' && !starts_with(path, "file:");
}

static void check_git(struct sh_call *call)
{
    struct sh_words operands = call->operands;
    if (operands.count < 2 ||
        !is_listed("clone fetch pull push ls-remote", bytes_of(operands.items[0].text)))
        return;
    struct sh_word remote = operands.items[1];
    bool is_clone = strcmp(operands.items[0].text, "clone") == 0;
    if (starts_with(remote.text, "http://") || starts_with(remote.text, "https://"))
        check_request(call,
                      (struct sh_word){partial_add(call->script, remote.text, "/" HOLE), remote.at},
                      HOLE);
    else if (is_remote(remote.text))
        check_host(call, remote);
    if (is_clone && !sh_option(call, "C"))
        sh_check_write(call, SHELL_WRITE,
                       operands.count > 2 ? operands.items[2] : (struct sh_word){".", call->at});
}

static void check_connection(struct sh_call *call)
{
    for (size_t i = 0; i < call->operands.count; i++) {
        if (*call->operands.items[i].text != '+') { /* dig's options */
            check_host(call, call->operands.items[i]);
            return;
        }
    }
}

/* These three connect to the server that is named, and not to the name that they ask about. */
static void check_dig(struct sh_call *call)
{
    for (size_t i = 0; i < call->operands.count; i++) {
        if (*call->operands.items[i].text == '@') {
            check_host(call, call->operands.items[i]);
            return;
        }
    }
    check_connection(call);
}

static void check_nslookup(struct sh_call *call)
{
    if (call->operands.count > 0)
        check_host(call, call->operands.items[call->operands.count - 1]);
}

static void check_whois(struct sh_call *call)
{
    const struct sh_word *server = sh_option(call, "h host");
    if (server)
        check_host(call, *server);
    else
        check_connection(call);
}

static void check_socat(struct sh_call *call)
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
static void check_openssl(struct sh_call *call)
{
    for (size_t i = 1; i < call->arguments.count; i++) {
        const char *option = call->arguments.items[i - 1].text;
        if (strcmp(option, "-connect") == 0)
            check_host(call, call->arguments.items[i]);
        else if (is_listed("-out -keyout", bytes_of(option)))
            sh_check_write(call, SHELL_WRITE, call->arguments.items[i]);
    }
}

static void check_remote_copy(struct sh_call *call)
{
    for (size_t i = 0; i < call->operands.count; i++) {
        struct sh_word path = call->operands.items[i];
        if (is_remote(path.text))
            check_host(call, path);
        else if (i > 0 && i == call->operands.count - 1 && !sh_option(call, "n dry-run list-only"))
            sh_check_write(call, SHELL_WRITE, path);
    }
}

static const char curl_valued[] =
    "A b C d e E F H K m P Q r t T u U w x X y Y z abstract-unix-socket alt-svc aws-sigv4 cacert "
    "capath cert cert-type ciphers config connect-timeout connect-to continue-at cookie "
    "create-file-mode crlfile curves data data-ascii data-binary data-raw data-urlencode "
    "delegation dns-interface dns-ipv4-addr dns-ipv6-addr dns-servers doh-url egd-file engine "
    "etag-compare expect100-timeout form form-string ftp-account ftp-alternative-to-user "
    "ftp-method ftp-port happy-eyeballs-timeout-ms header hostpubmd5 hostpubsha256 hsts interface "
    "json keepalive-time key key-type krb limit-rate local-port login-options mail-auth mail-from "
    "mail-rcpt max-filesize max-redirs max-time netrc-file noproxy oauth2-bearer parallel-max "
    "pass pinnedpubkey preproxy proto proto-default proto-redir proxy proxy-cacert proxy-capath "
    "proxy-cert proxy-cert-type proxy-ciphers proxy-crlfile proxy-header proxy-key proxy-key-type "
    "proxy-pass proxy-pinnedpubkey proxy-service-name proxy-user proxy1.0 pubkey quote "
    "random-file range rate referer request request-target resolve retry retry-delay "
    "retry-max-time sasl-authzid service-name socks4 socks4a socks5 socks5-hostname speed-limit "
    "speed-time telnet-option time-cond tls-max tls13-ciphers tlspassword tlsuser unix-socket "
    "upload-file url url-query user user-agent variable write-out";

static const char wget_valued[] =
    "A B D e i I l n Q R t T U w X accept accept-regex base bind-address body-data body-file "
    "ca-certificate ca-directory certificate config connect-timeout crl-file default-page "
    "dns-servers dns-timeout domains exclude-directories exclude-domains execute ftp-password "
    "ftp-user header hsts-file http-password http-user include-directories input-file level "
    "limit-rate load-cookies method password pinnedpubkey post-data post-file private-key "
    "progress proxy-password proxy-user quota read-timeout referer reject reject-regex "
    "secure-protocol timeout tries user user-agent wait waitretry warc-file warc-header";

static const char rsync_valued[] =
    "B e f M T address backup-dir block-size bwlimit chmod chown compare-dest compress-level "
    "contimeout copy-as copy-dest debug exclude exclude-from files-from filter groupmap iconv "
    "include include-from info link-dest log-file log-file-format max-delete max-size min-size "
    "modify-window out-format partial-dir password-file port read-batch remote-option rsh "
    "rsync-path stop-at suffix temp-dir timeout usermap write-batch";

const struct sh_program sh_network_programs[] = {
    {"curl", check_curl, curl_valued,
     "c D o cookie-jar dump-header etag-save output output-dir stderr trace trace-ascii"},
    {"wget", check_wget, wget_valued,
     "a o O P append-output directory-prefix output-document output-file save-cookies"},
    {"git", check_git,
     "b c C j o branch config deepen depth filter git-dir jobs origin push-option reference "
     "reference-if-able separate-git-dir server-option shallow-exclude shallow-since template "
     "upload-pack work-tree"},
    {"ssh", check_connection, "b B c D e E F i I J l L m o O p P Q R S w W", .unless = "G O Q V",
     .is_ordered = true},
    {"sftp", check_connection, "b B c D F i J l o P R s S X", .is_ordered = true},
    {"telnet", check_connection, "b e k l n S X escape realm trace user"},
    {"ftp", check_connection, "N o P q r s T x"},
    {"ping ping6", check_connection, "c e F i I l m M N p Q s S t T w W"},
    {"traceroute", check_connection, "f g i l m M N O p P q s t w z"},
    {"dig", check_dig, "b c f k p t y"},
    {"nslookup", check_nslookup},
    {"whois", check_whois, "g h i p q s t T v host port"},
    {"nc ncat netcat", check_connection,
     "c e g G i I m M o O p P q s T V w W x X allow delay deny exec idle-timeout output proxy "
     "proxy-auth proxy-type sh-exec source source-port ssl-cert ssl-key ssl-servername "
     "ssl-trustfile wait",
     .unless = "l U listen unixsock"},
    {"socat", check_socat},
    {"openssl", check_openssl},
    {"scp", check_remote_copy, "c D F i J l o P S X"},
    {"rsync", check_remote_copy, rsync_valued},
    {0},
};
