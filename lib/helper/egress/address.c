#include "helper/egress/address.h"

#include <string.h>

#include "core/base/text.h"

struct block {
    uint8_t prefix[16];
    unsigned bits;
    const char *kind; /* NULL: public */
};

/* In each table the first match holds, and the last row matches all. */
static const struct block ipv4_blocks[] = {
    {{169, 254, 169}, 24, ADDRESS_METADATA},      /* most clouds */
    {{169, 254, 170}, 24, ADDRESS_METADATA},      /* Amazon's containers */
    {{169, 254, 0, 23}, 32, ADDRESS_METADATA},    /* Tencent */
    {{169, 254, 10, 10}, 32, ADDRESS_METADATA},   /* Tencent */
    {{169, 254, 42, 42}, 32, ADDRESS_METADATA},   /* Scaleway */
    {{100, 100, 100, 200}, 32, ADDRESS_METADATA}, /* Alibaba */
    {{168, 63, 129, 16}, 32, ADDRESS_METADATA},   /* Azure's host agent */
    {{192, 0, 0, 192}, 32, ADDRESS_METADATA},     /* Oracle */
    {{0}, 8, "unspecified"},
    {{10}, 8, "private"},
    {{100, 64}, 10, "private"}, /* carrier NAT */
    {{127}, 8, "loopback"},
    {{169, 254}, 16, "link-local"},
    {{172, 16}, 12, "private"},
    {{192, 0, 0}, 24, "reserved"},
    {{192, 0, 2}, 24, "reserved"},
    {{192, 88, 99}, 24, "reserved"},
    {{192, 168}, 16, "private"},
    {{198, 18}, 15, "reserved"},
    {{198, 51, 100}, 24, "reserved"},
    {{203, 0, 113}, 24, "reserved"},
    {{224}, 4, "multicast"},
    {{240}, 4, "reserved"},
    {{0}, 0, NULL},
};

static const struct block ipv6_blocks[] = {
    {{0xfd, 0x00, 0x0e, 0xc2}, 64, ADDRESS_METADATA},             /* Amazon */
    {{0xfd, 0x20, 0x00, 0xce}, 64, ADDRESS_METADATA},             /* Google */
    {{0xfd, 0x00, 0x00, 0x42}, 64, ADDRESS_METADATA},             /* Scaleway */
    {{0xfd, 0x00, 0xa9, 0xfe, 0xa9, 0xfe}, 64, ADDRESS_METADATA}, /* Akamai */
    {{[15] = 1}, 128, "loopback"},
    {{0x20, 0x01}, 23, "reserved"}, /* Teredo among them */
    {{0x20, 0x01, 0x0d, 0xb8}, 32, "reserved"},
    {{0x3f, 0xff}, 20, "reserved"},
    {{0x20}, 3, NULL},
    {{0xfc}, 7, "private"},
    {{0xfe, 0x80}, 10, "link-local"},
    {{0xff}, 8, "multicast"},
    {{0}, 0, "reserved"},
};

/* An IPv4 address follows each of these, and is where the packets go. */
static const struct block ipv4_carriers[] = {
    {{[10] = 0xff, [11] = 0xff}, 96}, /* mapped */
    {{0x00, 0x64, 0xff, 0x9b}, 96},   /* NAT64 */
    {{0x20, 0x02}, 16},               /* 6to4 */
};

static bool is_in(const struct block *block, const uint8_t *address)
{
    const unsigned whole = block->bits / 8;
    const unsigned rest = block->bits % 8;
    return memcmp(address, block->prefix, whole) == 0 &&
           (rest == 0 || (address[whole] ^ block->prefix[whole]) >> (8 - rest) == 0);
}

static const char *kind_among(const struct block *blocks, const uint8_t *address)
{
    while (!is_in(blocks, address))
        blocks++;
    return blocks->kind;
}

bool name_is_metadata(const char *name)
{
    static const char *const names[] = {
        "metadata",      "metadata.google.internal",   "metadata.goog",
        "instance-data", "instance-data.ec2.internal", "metadata.tencentyun.com",
    };
    return name_index(names, LEN(names), name) >= 0;
}

const char *address_restriction(const struct in6_addr *address)
{
    const uint8_t *bytes = address->s6_addr;
    for (size_t i = 0; i < LEN(ipv4_carriers); i++)
        if (is_in(&ipv4_carriers[i], bytes))
            return kind_among(ipv4_blocks, bytes + ipv4_carriers[i].bits / 8);
    const char *kind = kind_among(ipv6_blocks, bytes);
    /* A network's own NAT64 prefix, and OpenStack's fe80::a9fe:a9fe, end in the IPv4 address. */
    const char *tail_kind =
        kind_among(ipv4_blocks, bytes + sizeof *address - sizeof(struct in_addr));
    return kind && is_same_text(tail_kind, ADDRESS_METADATA) ? ADDRESS_METADATA : kind;
}
