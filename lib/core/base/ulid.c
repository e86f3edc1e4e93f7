#include "core/base/ulid.h"

#include <sys/random.h>

#include "core/base/clock.h"

bool ulid_make(struct ulid *out, struct error *err)
{
    static const char crockford[] = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
    enum { TIME_DIGITS = 10, RANDOM_DIGITS = 16 };

    uint8_t noise[RANDOM_DIGITS];
    if (getrandom(noise, sizeof noise, 0) != (ssize_t)sizeof noise)
        return fail_errno(err, REASON_STATE, "cannot get random bytes for an id");
    uint64_t now = (uint64_t)unix_ms();
    for (size_t i = TIME_DIGITS; i-- > 0; now >>= 5)
        out->text[i] = crockford[now & 31];
    for (size_t i = 0; i < RANDOM_DIGITS; i++)
        out->text[TIME_DIGITS + i] = crockford[noise[i] & 31];
    out->text[TIME_DIGITS + RANDOM_DIGITS] = '\0';
    return true;
}
