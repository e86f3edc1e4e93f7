/* Capabilities that grant ranges of addresses and ports, for protocols other than HTTP. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "contract/policy/reader.h"
#include "core/base/text.h"

static bool parse_number(const char *text, long most, long *out)
{
    char *end;
    *out = strtol(text, &end, 10);
    return *text >= '0' && *text <= '9' && !*end && *out <= most;
}

/* In the one spelling that Kubernetes takes without a warning. NULL if it is not a range. */
static const char *normal_cidr(struct pool *pool, const char *text)
{
    const char *slash = strchrnul(text, '/');
    const int family = strchr(text, ':') ? AF_INET6 : AF_INET;
    const long bits = family == AF_INET6 ? 128 : 32;
    struct in6_addr address = {0};
    long prefix;
    if (!*slash || !parse_number(slash + 1, bits, &prefix) ||
        inet_pton(family, pool_strndup(pool, text, (size_t)(slash - text)), &address) != 1 ||
        (family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address)))
        return NULL;
    for (long bit = prefix; bit < bits; bit++)
        if (address.s6_addr[bit / 8] & (0x80 >> bit % 8))
            return NULL;
    char normal[INET6_ADDRSTRLEN];
    return pool_printf(pool, "%s/%ld", inet_ntop(family, &address, normal, sizeof normal), prefix);
}

static bool read_port(const struct doc_reader *reader, const struct node *node,
                      struct cidr_rules *out)
{
    const char *text = json_is_string(node->value) ? json_string_value(node->value) : "";
    const bool is_udp = starts_with(text, "udp/");
    long number = (long)json_integer_value(node->value);
    const size_t prefix_len = is_udp || starts_with(text, "tcp/") ? strlen("tcp/") : 0;
    if (*text && !parse_number(text + prefix_len, UINT16_MAX, &number))
        number = 0;
    if (number < 1 || number > UINT16_MAX)
        return fail_at(node, reader->err, REASON_BAD_INPUT,
                       "expected a port such as 5432, tcp/5432 or udp/123");
    if (prefix_len == 0) /* a quoted number has the plain one's hash */
        node_replace(node, json_integer(number));
    POOL_PUSH(reader->pool, &out->ports, (struct cidr_port){is_udp ? "UDP" : "TCP", (int)number});
    return true;
}

bool read_cidr_rules(const struct doc_reader *reader, const struct node *node,
                     struct doc_fields common, struct cidr_rules *out)
{
    const struct doc_field fields[] = {
        {.members = common}, {"cidrs", .list = &out->cidrs}, {"ports"}};
    const struct node ports = node_get(node, "ports");
    if (!read_fields(reader, node, FIELDS(fields)) ||
        !read_array(&ports, READ_PAIRS_MAX, reader->err))
        return false;
    for (size_t i = 0; i < out->cidrs.count; i++) {
        const char *normal = normal_cidr(reader->pool, out->cidrs.items[i]);
        if (!expect_text(normal, "a range such as 10.2.0.0/16, with no bit set past its prefix",
                         out->cidrs.items[i], reader->err))
            return fail_in_node(FIELD(node, "cidrs"), reader->err);
        out->cidrs.items[i] = normal;
    }
    for (size_t i = 0; i < json_array_size(ports.value); i++) {
        const struct node port = node_at(&ports, i);
        if (!read_port(reader, &port, out))
            return false;
    }
    /* To Kubernetes, an empty list stands for all. */
    return (out->cidrs.count > 0 && out->ports.count > 0) ||
           fail_at(node, reader->err, REASON_BAD_INPUT, "give at least one of cidrs and of ports");
}
