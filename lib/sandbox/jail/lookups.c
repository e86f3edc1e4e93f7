#include "sandbox/jail/lookups.h"

#include <arpa/nameser.h>
#include <string.h>

#include "core/base/text.h"

bool lookups_add(struct lookups *lookups, struct bytes query)
{
    const uint8_t *message = (const uint8_t *)query.data;
    char entry[NS_MAXCDNAME + 2] = " ";
    size_t len = 1;
    size_t at = NS_HFIXEDSZ;
    while (at < query.len && message[at]) {
        const size_t end = at + 1 + message[at];
        if (message[at] > NS_MAXLABEL || end > query.len || len + message[at] >= NS_MAXCDNAME)
            return false;
        while (++at < end)
            entry[len++] =
                (char)(message[at] >= 'A' && message[at] <= 'Z' ? message[at] | ('a' - 'A')
                                                                : message[at]);
        entry[len++] = '.';
    }
    if (at + 2 >= query.len || message[at + 1] != 0 ||
        (message[at + 2] != ns_t_a && message[at + 2] != ns_t_aaaa) || strlen(entry) != len ||
        !is_word(entry + 1, "-._"))
        return false;
    entry[len - 1] = ' ';
    const size_t used = strlen(lookups->names);
    if (strstr(lookups->names, entry) || used + len >= sizeof lookups->names)
        return false;
    memcpy(lookups->names + used, entry, len + 1);
    return true;
}
