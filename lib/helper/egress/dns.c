#include "helper/egress/dns.h"

#include <arpa/nameser.h>

#include "core/base/text.h"

enum {
    FLAG_RESPONSE = 0x8000,
    FLAGS_OPCODE = 0x7800,
    FLAG_AUTHORITATIVE = 0x0400,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
    POINTER_TO_QUESTION = 0xc000 | NS_HFIXEDSZ,
    TTL_SECONDS = 3600,
};

static unsigned word_at(struct bytes message, size_t at)
{
    return (unsigned)(uint8_t)message.data[at] << 8 | (uint8_t)message.data[at + 1];
}

bool dns_parse(struct bytes query, struct dns_question *out)
{
    if (query.len < NS_HFIXEDSZ || (word_at(query, 2) & (FLAG_RESPONSE | FLAGS_OPCODE)) ||
        word_at(query, 4) != 1)
        return false;
    AUTO_BUF struct buf name = {0};
    size_t at = NS_HFIXEDSZ;
    while (at < query.len && query.data[at]) {
        const size_t len = (uint8_t)query.data[at++];
        if (len > NS_MAXLABEL || at + len > query.len || name.len + len >= NS_MAXCDNAME)
            return false;
        buf_add(&name, query.data + at, len);
        buf_add_char(&name, '.');
        at += len;
    }
    if (at + 1 + NS_QFIXEDSZ > query.len)
        return false;
    const unsigned type = word_at(query, at + 3) == ns_c_in ? word_at(query, at + 1) : ns_t_invalid;
    *out = (struct dns_question){{query.data, at + 1 + NS_QFIXEDSZ}, .wants_ipv4 = type == ns_t_a};
    if (!is_word(buf_text(&name), "-._") || !host_parse(buf_bytes(&name), &out->host))
        out->host = (struct host){0};
    return true;
}

static void add_words(struct buf *out, const unsigned words[], size_t count)
{
    for (size_t i = 0; i < count; i++)
        buf_add(out, &(uint16_t){htons((uint16_t)words[i])}, sizeof(uint16_t));
}

void dns_answer(const struct dns_question *question, uint32_t address, struct buf *out)
{
    const struct bytes query = question->message;
    const bool has_record = address && question->wants_ipv4;
    const unsigned flags = FLAG_RESPONSE | FLAG_AUTHORITATIVE | FLAG_RECURSION_AVAILABLE |
                           (word_at(query, 2) & FLAG_RECURSION_DESIRED) |
                           (address ? ns_r_noerror : ns_r_nxdomain);
    const unsigned header[] = {word_at(query, 0), flags, 1, has_record, 0, 0};
    const unsigned record[] = {POINTER_TO_QUESTION, ns_t_a,      ns_c_in,       0,
                               TTL_SECONDS,         NS_INADDRSZ, address >> 16, address};
    add_words(out, header, LEN(header));
    buf_add(out, query.data + NS_HFIXEDSZ, query.len - NS_HFIXEDSZ);
    add_words(out, record, has_record ? LEN(record) : 0);
}
