#include "core/base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

struct suffix {
    const char *name;
    int64_t scale;
};

/* Each table starts with the suffixes used for writing, largest first, down to scale 1. */
static const struct suffix count_suffixes[] = {{"", 1}, {0}};
static const struct suffix byte_suffixes[] = {
    {"Gi", GIB},       {"Mi", MIB},        {"Ki", KIB},  {"B", 1},    {"GiB", GIB},
    {"MiB", MIB},      {"KiB", KIB},       {"k", 1000},  {"K", 1000}, {"kB", 1000},
    {"M", 1000000},    {"MB", 1000000},    {"bytes", 1}, {"b", 1},    {"Ti", 1024 * GIB},
    {"G", 1000000000}, {"GB", 1000000000}, {0},
};
static const struct suffix time_suffixes[] = {
    {"h", 3600000}, {"m", 60000},  {"s", 1000},     {"ms", 1},
    {"min", 60000}, {"sec", 1000}, {"d", 86400000}, {0},
};
static const struct suffix cpu_suffixes[] = {{"m", 1}, {0}};

static const struct {
    const struct suffix *suffixes;
    int64_t flag_scale; /* of a flag's number that has no unit; 0: it needs one */
    const char *expected;
} units[] = {
    [UNIT_COUNT] = {count_suffixes, 1, "a whole number"},
    [UNIT_BYTES] = {byte_suffixes, 1, "a size such as 512Mi, 2Gi or 100MB"},
    [UNIT_MILLISECONDS] = {time_suffixes, 0, "a duration such as 500ms, 8s, 5m or 1h"},
    [UNIT_MILLICPUS] = {cpu_suffixes, 1000, "a CPU rate such as 500m"},
};

/* One letter must match in case, because "m" and "M" are different things. */
static int64_t suffix_scale(enum unit unit, const char *name, size_t len)
{
    for (const struct suffix *suffix = units[unit].suffixes; suffix->name; suffix++)
        if (strlen(suffix->name) == len &&
            (len == 1 ? *name == *suffix->name : strncasecmp(name, suffix->name, len) == 0))
            return suffix->scale;
    return 0;
}

/* Too large for any range, and far from overflow. */
#define SATURATED (INT64_C(1) << 60)

static int64_t saturating_product(int64_t a, int64_t b)
{
    return b != 0 && a > SATURATED / b ? SATURATED : a * b;
}

/* Reads one number with its suffix, such as "1.5 Gi", and moves `text` past it. */
static bool parse_term(const char **text, enum unit unit, int64_t scale_if_bare, int64_t *value)
{
    const char *at = *text;
    int64_t whole = 0;
    int64_t fraction = 0;
    int64_t denominator = 1;
    for (; isdigit((unsigned char)*at); at++)
        whole = saturating_product(whole, 10) + (*at - '0');
    if (*at == '.' && isdigit((unsigned char)at[1]))
        for (at++; isdigit((unsigned char)*at) && denominator < 1000000; at++, denominator *= 10)
            fraction = fraction * 10 + (*at - '0');
    if (at == *text || isdigit((unsigned char)*at))
        return false;

    const char *suffix = at + strspn(at, " ");
    for (at = suffix; isalpha((unsigned char)*at);)
        at++;
    int64_t scale = at > suffix ? suffix_scale(unit, suffix, (size_t)(at - suffix)) : scale_if_bare;
    if (scale == 0 || (scale == 1 && fraction != 0))
        return false;
    *value = saturating_product(whole, scale) + fraction * scale / denominator;
    *text = at + strspn(at, " ");
    return true;
}

bool quantity_parse(const char *text, const struct range *range, enum notation notation,
                    int64_t *value, struct error *err)
{
    const char *at = text + strspn(text, " ");
    bool is_negative = *at == '-';
    at += is_negative;

    const int64_t scale_if_bare = notation == AS_FLAG ? units[range->unit].flag_scale : 1;
    int64_t total = 0;
    bool ok = parse_term(&at, range->unit, scale_if_bare, &total);
    while (ok && *at && range->unit == UNIT_MILLISECONDS) { /* 1h30m */
        int64_t term = 0;
        ok = parse_term(&at, range->unit, 0, &term);
        total = MIN(total + term, SATURATED);
    }
    if (!ok || *at) {
        bool is_bare = *text && strspn(text, "0123456789") == strlen(text);
        return fail(err, REASON_BAD_INPUT, "\"%.40s\" %s %s", text,
                    is_bare ? "has no unit; give" : "is not", units[range->unit].expected);
    }
    if (total >= SATURATED)
        return fail(err, REASON_BAD_INPUT, "\"%.40s\" is out of range", text);
    if (!quantity_check(is_negative ? -total : total, range, err))
        return false;
    *value = total;
    return true;
}

bool quantity_check(int64_t value, const struct range *range, struct error *err)
{
    if (value >= range->min && value <= range->max)
        return true;
    bool is_low = value < range->min;
    return fail(err, REASON_BAD_INPUT, "%s is too %s; it must be %sat %s %s",
                quantity_format(value, range->unit).text, is_low ? "small" : "large",
                value <= 0 ? "positive, and " : "", is_low ? "least" : "most",
                quantity_format(is_low ? range->min : range->max, range->unit).text);
}

struct quantity_text quantity_format(int64_t value, enum unit unit)
{
    const struct suffix *suffix = units[unit].suffixes;
    while (suffix->scale > 1 && (value == 0 || value % suffix->scale != 0))
        suffix++;
    struct quantity_text out;
    (void)snprintf(out.text, sizeof out.text, "%" PRId64 "%s", value / suffix->scale, suffix->name);
    return out;
}

struct quantity_text size_format_rounded(int64_t bytes)
{
    int64_t step = bytes >= 4 * MIB ? MIB : bytes >= 4 * KIB ? KIB : 1;
    return quantity_format((bytes + step / 2) / step * step, UNIT_BYTES);
}
