#include "contract/lint/escape.h"

#include <ctype.h>
#include <string.h>

size_t escape_digits(const char **at, unsigned base, size_t most, uint32_t *value)
{
    static const char digits[] = "0123456789abcdef";
    size_t count = 0;
    for (*value = 0; count < most; count++, ++*at) {
        const char *digit = memchr(digits, tolower((unsigned char)**at), base);
        if (!digit)
            break;
        *value = MIN(*value, 1U << 24) * base + (uint32_t)(digit - digits);
    }
    return count;
}

char escape_letter(char letter)
{
    static const char letters[] = "bfnrtv";
    const char *found = memchr(letters, letter, sizeof letters - 1);
    if (!found)
        return letter;
    return "\b\f\n\r\t\v"[found - letters];
}
