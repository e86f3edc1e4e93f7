/* Any bytes as a shell script. */
#include "front_end.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    fuzz_front_end(LINT_SHELL, data, len);
    return 0;
}
