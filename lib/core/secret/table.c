#include "core/secret/table.h"

#include "core/secret/redact.h"

#include <ctype.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { SOURCE_SHAPES, SOURCE_PERSONAL, SOURCE_PATTERNS };
enum { MATCH_STEPS_MAX = 100000, MATCH_HEAP_KIB_MAX = 1024 };

#define CARD "a payment card number"

static bool passes_luhn(const char *text, size_t len)
{
    unsigned sum = 0;
    bool doubles = false;
    while (len-- > 0) {
        if (!isdigit((uint8_t)text[len]))
            continue;
        const unsigned value = (unsigned)(text[len] - '0') << doubles;
        sum += value / 10 + value % 10;
        doubles = !doubles;
    }
    return sum % 10 == 0;
}

static bool is_card(const char *text, size_t len)
{
    return *text >= '2' && *text <= '6' && passes_luhn(text, len);
}

static bool is_issued_ssn(const char *text, size_t len)
{
    return *text != '9' && memcmp(text, "000", 3) != 0 && memcmp(text, "666", 3) != 0 &&
           !memmem(text, len, "-00-", 4) && !memmem(text, len, "-0000", 5);
}

static const struct {
    const char *layout; /* 9 is any digit */
    const char *kind;
    bool (*is_real)(const char *text, size_t len);
} numbers[] = {
    {"9999999999999999", CARD, is_card},
    {"9999 9999 9999 9999", CARD, is_card},
    {"9999-9999-9999-9999", CARD, is_card},
    {"999999999999999", CARD, is_card},
    {"9999 999999 99999", CARD, is_card},
    {"9999-999999-99999", CARD, is_card},
    {"999-99-9999", "a US social security number", is_issued_ssn},
};

static bool has_layout(struct bytes text, size_t at, const char *layout)
{
    for (; *layout; layout++, at++)
        if (at == text.len ||
            (*layout == '9' ? !isdigit((uint8_t)text.data[at]) : text.data[at] != *layout))
            return false;
    return at == text.len || !isalnum((uint8_t)text.data[at]);
}

/* The digits of a fraction are no number of their own; those after an escape such as \n are. */
static bool starts_number(struct bytes text, size_t at)
{
    const uint8_t before = at > 0 ? (uint8_t)text.data[at - 1] : ' ';
    const bool follows_escape = at > 1 && text.data[at - 2] == '\\' && isalpha(before);
    return isdigit((uint8_t)text.data[at]) && before != '.' && (!isalnum(before) || follows_escape);
}

/* Numbers that identify a person or their money. */
static bool personal_data_next(struct bytes text, struct secret *secret)
{
    for (size_t at = secret->offset + secret->len; at < text.len; at++) {
        if (!starts_number(text, at))
            continue;
        for (size_t i = 0; i < LEN(numbers); i++) {
            const size_t len = strlen(numbers[i].layout);
            if (has_layout(text, at, numbers[i].layout) &&
                numbers[i].is_real(text.data + at, len)) {
                *secret = (struct secret){numbers[i].kind, at, len};
                return true;
            }
        }
    }
    return false;
}

static void free_code(void *code)
{
    pcre2_code_free(code);
}

bool secret_table_add(struct pool *pool, struct secret_table *table, const char *name,
                      const char *expression, struct error *err)
{
    if (table->patterns.count == SECRET_PATTERNS_MAX)
        return fail(err, REASON_BAD_INPUT, "at most %d patterns fit", SECRET_PATTERNS_MAX);
    int cause;
    size_t offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)expression, PCRE2_ZERO_TERMINATED,
                                     PCRE2_NEVER_UTF | PCRE2_MULTILINE, &cause, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR why[128];
        pcre2_get_error_message(cause, why, sizeof why);
        return fail(err, REASON_BAD_INPUT, "%s, at character %zu", (const char *)why, offset);
    }
    POOL_PUSH(pool, &table->patterns,
              (struct secret_pattern){name, pool_adopt(pool, code, free_code)});
    return true;
}

static bool pattern_next(const struct secret_pattern *pattern, struct bytes text,
                         struct secret *secret)
{
    const size_t from = secret->offset + secret->len;
    if (from >= text.len)
        return false;
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    pcre2_match_context *limits = pcre2_match_context_create(NULL);
    int outcome = PCRE2_ERROR_NOMEMORY;
    if (match && limits) {
        pcre2_set_match_limit(limits, MATCH_STEPS_MAX);
        pcre2_set_heap_limit(limits, MATCH_HEAP_KIB_MAX);
        outcome = pcre2_match(pattern->code, (PCRE2_SPTR)text.data, text.len, from, PCRE2_NOTEMPTY,
                              match, limits);
    }
    *secret = (struct secret){pattern->name, from, text.len - from};
    if (outcome >= 0) {
        const size_t *ends = pcre2_get_ovector_pointer(match);
        *secret = (struct secret){pattern->name, ends[0], ends[1] - ends[0]};
    }
    pcre2_match_context_free(limits);
    pcre2_match_data_free(match);
    return outcome != PCRE2_ERROR_NOMATCH;
}

static void advance(struct secret_search *search, size_t source)
{
    const struct secret_table *table = search->table;
    struct secret *next = &search->ahead[source];
    bool is_found;
    if (source == SOURCE_SHAPES)
        is_found = secret_find(search->text, table && table->is_unseparated, next);
    else if (source == SOURCE_PERSONAL)
        is_found = table->has_personal_data && personal_data_next(search->text, next);
    else
        is_found =
            pattern_next(&table->patterns.items[source - SOURCE_PATTERNS], search->text, next);
    if (!is_found)
        next->kind = NULL;
}

bool secret_search_next(struct secret_search *search, struct secret *found)
{
    const size_t count =
        search->table ? SOURCE_PATTERNS + search->table->patterns.count : SOURCE_SHAPES + 1;
    size_t first = count;
    for (size_t i = 0; i < count; i++) {
        if (!search->has_begun)
            advance(search, i);
        if (search->ahead[i].kind &&
            (first == count || search->ahead[i].offset < search->ahead[first].offset))
            first = i;
    }
    search->has_begun = true;
    if (first == count)
        return false;
    *found = search->ahead[first];
    advance(search, first);
    return true;
}

const char *secret_first_kind(const struct secret_table *table, struct bytes text)
{
    struct secret found;
    return secret_search_next(&(struct secret_search){table, text}, &found) ? found.kind : NULL;
}

int64_t secret_mask_all(const struct secret_table *table, struct bytes text, char *copy)
{
    int64_t count = 0;
    struct secret_search search = {table, text};
    for (struct secret found; secret_search_next(&search, &found); count++)
        memset(copy + found.offset, SECRET_MASK, found.len);
    return count;
}
