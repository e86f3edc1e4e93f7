/* What a program sends the proxy's resolver. */
#include <string.h>

#include "documents.h"
#include "helper/egress/dns.h"
#include "sandbox/jail/endpoint.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    struct dns_question question;
    AUTO_BUF struct buf answer = {0};
    if (!dns_parse((struct bytes){(const char *)data, len}, &question))
        return 0;
    dns_answer(&question, len % 2 ? ADDRESS_OF_NAMES : 0, &answer);
    require(answer.len <= DNS_MESSAGE_MAX && memcmp(answer.data, data, 2) == 0,
            "an answer fits a datagram, and has the query's id");
    require(!dns_parse(buf_bytes(&answer), &question), "an answer is never answered");
    return 0;
}
