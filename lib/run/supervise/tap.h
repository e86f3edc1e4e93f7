/* Whoever looks into a run while it is supervised; see run/attach. No call waits for anything but
 * the sandbox. */
#pragma once

#include "run/job/backend.h"

struct streams;

struct tap {
    int events;      /* readable when `serve` has work; or -1 */
    int64_t next_ms; /* when to call that although it is not */

    void (*serve)(struct tap *tap, struct sandbox *sandbox);
    /* The next output of stdout (0) or stderr (1), masked, and within the limit. */
    void (*take_output)(struct tap *tap, const struct streams *streams, size_t stream,
                        struct bytes data);
    /* The program has ended, or is about to be stopped. */
    void (*stop)(struct tap *tap);
};
