/* Any bytes as a JavaScript file. */
#include "front_end.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    fuzz_front_end(LINT_JAVASCRIPT, data, len);
    return 0;
}
