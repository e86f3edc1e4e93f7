#include "contract/source/git_credentials.h"

#include <ctype.h>
#include <string.h>

#include "core/secret/shapes.h"

/* The length of the user information at the start of `rest`, with its @. */
static size_t user_info_len(struct bytes rest)
{
    size_t len = 0;
    for (size_t i = 0; i < rest.len && !strchr("/ \t\r\n", rest.data[i]); i++)
        if (rest.data[i] == '@')
            len = i + 1;
    return len;
}

void remove_url_credentials(struct bytes text, struct buf *out)
{
    for (const char *mark; text.len > 0 && (mark = memmem(text.data, text.len, "://", 3));) {
        const size_t kept = (size_t)(mark - text.data) + 3;
        const struct bytes rest = {text.data + kept, text.len - kept};
        const bool is_ssh = kept >= 6 && memcmp(mark - 3, "ssh", 3) == 0;
        size_t skipped = user_info_len(rest);
        if (is_ssh && !memchr(rest.data, ':', skipped))
            skipped = 0;
        buf_add(out, text.data, kept);
        text = (struct bytes){rest.data + skipped, rest.len - skipped};
    }
    buf_add(out, text.data ?: "", text.len);
}

bool has_url_credentials(struct bytes text)
{
    AUTO_BUF struct buf cleaned = {0};
    remove_url_credentials(text, &cleaned);
    return cleaned.len != text.len;
}

/* With its line feed, and with the lines that a backslash joins to it. */
static struct bytes take_whole_line(struct bytes *rest)
{
    size_t len = 0;
    while (len < rest->len && rest->data[len++] != '\n')
        if (rest->data[len - 1] == '\\' && len < rest->len)
            len += rest->data[len] == '\r' && len + 1 < rest->len ? 2 : 1;
    const struct bytes line = {rest->data, len};
    *rest = (struct bytes){rest->data + len, rest->len - len};
    return line;
}

/* A setting may follow on the line of its section. */
static size_t section_len(struct bytes line)
{
    size_t at = 0;
    while (at < line.len && (isspace((unsigned char)line.data[at]) || line.data[at] & 0x80))
        at++;
    if (at == line.len || line.data[at] != '[')
        return 0;
    for (bool is_quoted = false; at < line.len; at++) {
        if (line.data[at] == ']' && !is_quoted)
            return at + 1;
        is_quoted ^= line.data[at] == '"';
        at += line.data[at] == '\\';
    }
    return 0;
}

/* The second list is for a helper's command line, and for a URL's query. */
static bool is_secret_setting(struct bytes setting)
{
    static const char *const in_key[] = {"extraheader", "pass",    "token", "secret",
                                         "apikey",      "api-key", "cookie"};
    static const char *const in_value[] = {"password=", "authorization:", "token="};
    AUTO_POOL struct pool pool = {0};
    const char *text = pool_strndup(&pool, setting.data, setting.len);
    const char *key = pool_strndup(&pool, text, strcspn(text, "="));
    for (size_t i = 0; i < LEN(in_key); i++)
        if (strchr(text, '=') && strcasestr(key, in_key[i]))
            return true;
    if (strcasestr(key, "proxy") && strchr(text, '@')) /* its URL needs no scheme */
        return true;
    for (size_t i = 0; i < LEN(in_value); i++)
        if (strcasestr(text, in_value[i]))
            return true;
    return secret_next(setting, &(struct secret){0});
}

void git_config_remove_credentials(struct bytes text, struct buf *out)
{
    while (text.len > 0) {
        AUTO_BUF struct buf line = {0};
        remove_url_credentials(take_whole_line(&text), &line);
        const size_t section = section_len(buf_bytes(&line));
        const bool is_secret =
            is_secret_setting((struct bytes){line.data + section, line.len - section});
        buf_add(out, line.data, is_secret ? section : line.len);
        if (is_secret && section)
            buf_add_char(out, '\n');
    }
}
