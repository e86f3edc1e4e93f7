#include "contract/policy/host.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"

/* Cuts the port off `text`. */
static bool take_port(char *text, int *port)
{
    char *colon = strrchr(text, ':');
    if (!colon || strchr(colon, ']'))
        return true;
    *colon++ = '\0';
    if (strlen(colon) > strlen("65535") || colon[strspn(colon, "0123456789")])
        return false;
    *port = (int)strtol(colon, NULL, 10);
    return *port > 0 && *port <= UINT16_MAX;
}

/* One that ends in a number is an address to some resolver, whatever it is to ours. */
static bool is_name(const char *text)
{
    const char *dot = strrchr(text, '.');
    const char *last = dot ? dot + 1 : text;
    return is_word(text, "-._") && strlen(text) <= HOST_LEN_MAX && *text != '.' &&
           !strstr(text, "..") && last[strspn(last, "0123456789")] && !starts_with(last, "0x");
}

bool host_parse(struct bytes text, struct host *out)
{
    char name[HOST_LEN_MAX + sizeof ".:65535"] = "";
    *out = (struct host){0};
    if (text.len == 0 || text.len >= sizeof name || memchr(text.data, '\0', text.len))
        return false;
    for (size_t i = 0; i < text.len; i++)
        name[i] = (char)tolower((uint8_t)text.data[i]);
    if (!take_port(name, &out->port))
        return false;

    const bool is_bracketed = *name == '[' && ends_with(name, "]");
    if (is_bracketed != (strchr(name, ':') != NULL))
        return false;
    if (is_bracketed || ends_with(name, "."))
        name[strlen(name) - 1] = '\0';
    out->is_address = ip_parse(name + is_bracketed, &out->address);
    if (!out->is_address && !is_name(name))
        return false;
    snprintf(out->name, sizeof out->name, "%.*s", HOST_LEN_MAX,
             out->is_address ? ip_format(&out->address).text : name);
    return true;
}

static bool parse_pattern(const char *pattern, struct host *out, bool *is_suffix)
{
    *is_suffix = starts_with(pattern, "*.");
    return host_parse(bytes_of(*is_suffix ? pattern + 2 : pattern), out) &&
           !(*is_suffix && out->is_address);
}

bool host_pattern_is_valid(const char *pattern)
{
    return parse_pattern(pattern, &(struct host){0}, &(bool){false});
}

bool host_matches(const char *pattern, const struct host *host, int usual_port)
{
    struct host wanted;
    bool is_suffix;
    if (!parse_pattern(pattern, &wanted, &is_suffix))
        return false;
    const int port = wanted.port ? wanted.port : usual_port;
    if (port != ANY_PORT && port != host->port)
        return false;
    if (!is_suffix)
        return strcmp(wanted.name, host->name) == 0;
    const size_t len = strlen(host->name);
    const size_t suffix_len = strlen(wanted.name);
    return len > suffix_len && host->name[len - suffix_len - 1] == '.' &&
           ends_with(host->name, wanted.name);
}

bool host_is_among(const struct strings *patterns, const struct host *host, int usual_port)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (host_matches(patterns->items[i], host, usual_port))
            return true;
    return false;
}
