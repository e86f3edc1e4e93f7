/* The small parsers: what stands in one field, flag or line. Most must read back what they write.
 */
#include <fnmatch.h>
#include <limits.h>

#include "cli/request_flags.h"
#include "contract/policy/host.h"
#include "contract/policy/reader.h"
#include "contract/request/packages.h"
#include "core/base/base64.h"
#include "core/base/clock.h"
#include "core/base/path.h"
#include "documents.h"
#include "helper/egress/address.h"
#include "helper/egress/url_path.h"
#include "state/audit.h"

static void try_quantity(struct pool *pool, struct bytes input)
{
    (void)pool;
    for (enum unit unit = UNIT_COUNT; unit <= UNIT_MILLICPUS; unit++) {
        const struct range range = {unit, 0, DOC_INTEGER_MAX};
        struct error err;
        int64_t value;
        int64_t again;
        if (quantity_parse(input.data, &range, input.len % 2 ? AS_FLAG : AS_FIELD, &value, &err))
            require(
                quantity_parse(quantity_format(value, unit).text, &range, AS_FIELD, &again, &err) &&
                    again == value && value >= 0 && value <= range.max,
                "a quantity reads back");
    }
}

static void try_time(struct pool *pool, struct bytes input)
{
    (void)pool;
    int64_t time_ms;
    int64_t again;
    if (timestamp_parse(input.data, &time_ms))
        require(timestamp_parse(timestamp_format(time_ms).text, &again) && again == time_ms,
                "a time reads back");
}

static void try_base64(struct pool *pool, struct bytes input)
{
    (void)pool;
    AUTO_BUF struct buf encoded = {0};
    AUTO_BUF struct buf decoded = {0};
    base64_encode(input, &encoded);
    require(base64_decode(buf_bytes(&encoded), &decoded) &&
                is_same_bytes(buf_bytes(&decoded), input),
            "base64 reads back");
    (void)!base64_decode(input, &decoded);
}

static void try_audit_head(struct pool *pool, struct bytes input)
{
    (void)pool;
    struct audit_link head;
    if (audit_link_parse(input.data, &head))
        require(head.seq >= 0 && is_sha256_hex(head.hash.hex), "a head has a number and a hash");
}

/* A host, then a pattern. */
static void try_host(struct pool *pool, struct bytes input)
{
    struct host host;
    struct host again;
    if (!host_parse(bytes_of(take_line(pool, &input)), &host))
        return;
    require(host_parse(bytes_of(host.name), &again) && strcmp(again.name, host.name) == 0,
            "a host has one spelling");
    require(host_matches(host.name, &host, ANY_PORT), "a host matches itself");
    require(!host_matches(input.data, &host, host.port) || host_pattern_is_valid(input.data),
            "only a valid pattern matches");
    if (host.is_address)
        (void)address_restriction(&host.address);
}

/* A range, then a port. */
static void try_cidr(struct pool *pool, struct bytes input)
{
    const char *range = take_line(pool, &input);
    for (int round = 0; round < 2; round++) {
        json_auto_t *grant = json_object();
        json_array_append_new(put_array(grant, "cidrs"), text_value(bytes_of(range)));
        json_array_append_new(put_array(grant, "ports"), text_value(input));
        struct policy policy = {.capability_positions = doc_keep(pool, json_object())};
        const struct doc_reader reader = {pool, &(struct error){0}, .policy = &policy};
        const bool is_read = read_capability(&reader, &(struct node){grant, .key = "db"});
        const struct cidr_rules rules = policy.capabilities.items[0].cidr;
        require(round == 0 || (is_read && strcmp(rules.cidrs.items[0], range) == 0),
                "a range has one spelling");
        if (!is_read)
            return;
        range = pool_strdup(pool, rules.cidrs.items[0]);
    }
}

static void try_package(struct pool *pool, struct bytes input)
{
    struct request request = {0};
    struct package_list list;
    strings_add(pool, &request.install, input.data);
    if (!packages_parse(pool, &request, policy_runtime(sample_policy(), "python"), &list,
                        &(struct error){0}))
        return;
    const struct package *package = list.items;
    const char *whole =
        pool_printf(pool, "%s%s%s", package->name, package->extras, package->version);
    require(!strchr("-./", *whole) && !strpbrk(whole, " \t\r\n:;\\#") && !strstr(whole, "/."),
            "a package is no option, URL or path");
}

static void try_url_path(struct pool *pool, struct bytes input)
{
    const char *path = url_path_normalize(pool, input);
    const char *again = path ? url_path_normalize(pool, bytes_of(path)) : NULL;
    require(!path || (again && strcmp(again, path) == 0 && !strpbrk(path, " \r\n?#\\")),
            "a normal path stays as it is");
}

/* A pattern, then a path. */
static void try_glob(struct pool *pool, struct bytes input)
{
    const char *pattern = take_line(pool, &input);
    const bool matches = path_matches(pattern, input.data);
    if (is_word(pattern, "*?.") && is_word(input.data, ".") && input.len <= NAME_MAX)
        require(matches == (fnmatch(pattern, input.data, 0) == 0), "one name matches as in libc");
}

static void try_escaping(struct pool *pool, struct bytes input)
{
    (void)pool;
    AUTO_BUF struct buf shown = {0};
    AUTO_BUF struct buf again = {0};
    text_add_escaped(&shown, input, ESCAPE_LINE_BREAKS);
    text_add_escaped(&again, buf_bytes(&shown), ESCAPE_LINE_BREAKS);
    require(utf8_is_valid(buf_bytes(&shown)) && again.len == shown.len,
            "nothing is left to escape");
}

/* An argument on each line. */
static void try_command_line(struct pool *pool, struct bytes input)
{
    struct strings arguments = {0};
    strings_add(pool, &arguments, "sbx-contract");
    while (input.len > 0)
        strings_add(pool, &arguments, take_line(pool, &input));
    struct request_flags flags = {0};
    struct cli cli = {pool, "", ""};
    request_flags_add(&cli, &flags);
    (void)cli_parse(&cli, (int)arguments.count, (char *const *)arguments.items);
    require(cli.given.count + cli.operands.count + cli.after_dashes.count < arguments.count,
            "no argument is taken twice");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    static const struct target targets[] = {
        {'a', try_audit_head}, {'b', try_base64},   {'c', try_cidr},         {'e', try_escaping},
        {'g', try_glob},       {'h', try_host},     {'p', try_package},      {'q', try_quantity},
        {'t', try_time},       {'u', try_url_path}, {'o', try_command_line},
    };
    return try_target(targets, LEN(targets), data, len);
}
