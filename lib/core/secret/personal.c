#include "core/secret/personal.h"

#include <ctype.h>
#include <string.h>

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

bool personal_data_next(struct bytes text, struct secret *secret)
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
