/* For tests/agent.bats: prints SipHash's value for its authors' example, and then how many of two
 * tagged frames a link takes, after each way of tampering with them. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "sandbox/wire/link.h"

enum { KEY_BYTES = FRAME_HEADER_BYTES + 16, TAGGED_BYTES = FRAME_HEADER_BYTES + 2 + TAG_BYTES };

/* `order` has the positions of the frames to deliver, and `flipped` that of a byte, or 0. */
static void deliver(const char *name, const char *order, size_t flipped)
{
    struct link sender = link_new(-1, -1);
    struct link receiver = link_new(-1, -1);
    if (!link_send_key(&sender))
        abort();
    for (int i = 0; i < 2; i++)
        link_put(&sender, FRAME_DATA, CHANNEL_STDOUT, NULL, 0, bytes_of("ok"));
    if (flipped)
        sender.outbox.data[KEY_BYTES + flipped] ^= 1;
    buf_add(&receiver.inbox, sender.outbox.data, KEY_BYTES);
    for (; *order; order++)
        buf_add(&receiver.inbox,
                sender.outbox.data + KEY_BYTES + (size_t)(*order - '0') * TAGGED_BYTES,
                TAGGED_BYTES);

    struct frame frame;
    if (!link_next(&receiver, &frame) || !link_take_key(&receiver, &frame) ||
        link_take_key(&receiver, &frame))
        abort();
    int taken = 0;
    while (link_next(&receiver, &frame))
        taken++;
    printf("%s %d%s\n", name, taken, receiver.is_garbled ? " garbled" : "");
    link_free(&sender);
    link_free(&receiver);
}

int main(void)
{
    const uint64_t key[] = {0x0706050403020100, 0x0f0e0d0c0b0a0908};
    printf("%" PRIx64 "\n",
           siphash(key, (struct bytes){"\0\1\2\3\4\5\6\7\10\11\12\13\14\15\16", 15}));
    deliver("whole", "01", 0);
    deliver("dropped", "1", 0);
    deliver("repeated", "00", 0);
    deliver("channel", "01", 2);
    deliver("payload", "01", FRAME_HEADER_BYTES);
    deliver("tag", "01", TAGGED_BYTES - 1);
    return 0;
}
