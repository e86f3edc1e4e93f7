#include "helper/egress/dns.h"

#include <arpa/nameser.h>
#include <string.h>

#include "core/base/text.h"

enum { POINTER_TO_QUESTION = 0xc000 | NS_HFIXEDSZ, TTL_SECONDS = 3600 };

bool dns_parse(struct bytes query, struct dns_question *out)
{
    static const char ipv4_type_and_class[NS_QFIXEDSZ] = {0, ns_t_a, 0, ns_c_in};
    HEADER header;
    if (query.len < sizeof header)
        return false;
    memcpy(&header, query.data, sizeof header);
    if (header.qr || header.opcode != ns_o_query || ntohs(header.qdcount) != 1)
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
    out->message = (struct bytes){query.data, at + 1 + NS_QFIXEDSZ};
    out->wants_ipv4 = memcmp(query.data + at + 1, ipv4_type_and_class, NS_QFIXEDSZ) == 0;
    if (!is_word(buf_text(&name), "-._") || !host_parse(buf_bytes(&name), &out->host))
        out->host = (struct host){0};
    return true;
}

void dns_answer(const struct dns_question *question, uint32_t address, struct buf *out)
{
    const bool has_record = address && question->wants_ipv4;
    HEADER asked;
    memcpy(&asked, question->message.data, sizeof asked);
    HEADER header = {.id = asked.id, .qr = 1, .aa = 1, .ra = 1, .rd = asked.rd};
    header.rcode = address ? ns_r_noerror : ns_r_nxdomain;
    header.qdcount = htons(1);
    header.ancount = htons(has_record);
    buf_add(out, &header, sizeof header);
    buf_add(out, question->message.data + sizeof header, question->message.len - sizeof header);
    const unsigned record[] = {POINTER_TO_QUESTION, ns_t_a,      ns_c_in,       0,
                               TTL_SECONDS,         NS_INADDRSZ, address >> 16, address};
    for (size_t i = 0; has_record && i < LEN(record); i++)
        buf_add(out, &(uint16_t){htons((uint16_t)record[i])}, sizeof(uint16_t));
}
