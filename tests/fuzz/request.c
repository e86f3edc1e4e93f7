/* A request, read and sealed. */
#include "documents.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    AUTO_POOL struct pool pool = {0};
    struct error err;
    struct request request;
    json_t *doc = doc_keep(&pool, stream_parse_one((struct bytes){(const char *)data, len}, &err));
    if (doc && request_read(&pool, doc, &request, &err))
        seal_and_admit(&pool, &request);
    return 0;
}
