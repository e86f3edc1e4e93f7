#include "state/slot.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "core/crypto/sha256.h"
#include "core/os/fd.h"

bool tenant_slot_try(const struct state *state, const char *tenant_id, int64_t count,
                     struct tenant_slot *slot, bool *is_taken, struct error *err)
{
    if (slot->fd < 0) {
        char name[32];
        (void)snprintf(name, sizeof name, "slots/%.16s", sha256_of(bytes_of(tenant_id)).hex);
        slot->fd = state_open_file(state, name, O_RDWR);
    }
    *is_taken = false;
    for (int64_t i = 0; i < count && !*is_taken; i++) {
        struct flock byte = {.l_type = F_WRLCK, .l_start = i, .l_len = 1};
        *is_taken = slot->fd >= 0 && fcntl(slot->fd, F_OFD_SETLK, &byte) == 0;
        if (!*is_taken && (slot->fd < 0 || errno != EAGAIN))
            return fail_errno(err, REASON_STATE, "cannot count the tenant's runs in %s",
                              state->path);
    }
    return true;
}

void tenant_slot_release(struct tenant_slot *slot)
{
    if (slot->fd >= 0) /* a new sandbox may still hold a copy of the descriptor */
        (void)fcntl(slot->fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    fd_close(&slot->fd);
}
