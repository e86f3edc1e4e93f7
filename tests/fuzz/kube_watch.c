/* A watch's body. However it is cut into pieces, it leads to the same state. */
#include <string.h>

#include "backend/kube/watch.h"
#include "core/base/text.h"
#include "documents.h"

static void follow(struct bytes body, size_t piece_len, struct buf *log)
{
    struct error err;
    CLEANUP(watch_parser_free) struct watch_parser parser = {"a"};
    bool ok = true;
    for (size_t at = 0; ok && at < body.len; at += piece_len)
        ok = watch_parse(&parser, (struct bytes){body.data + at, MIN(piece_len, body.len - at)},
                         &err);
    const json_t *object = parser.state.object;
    require(!object || is_same_text(kube_metadata(object, "uid"), parser.uid),
            "no other object is taken for the one that is watched");
    buf_printf(log, "%d %d %s\n", ok, parser.state.is_gone, buf_text(&parser.version));
    if (object)
        doc_add_line(log, object);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    struct bytes body = {(const char *)data, len};
    AUTO_BUF struct buf whole = {0};
    AUTO_BUF struct buf cut = {0};
    follow(body, len, &whole);
    follow(body, 1 + len % 7, &cut);
    require(strcmp(buf_text(&whole), buf_text(&cut)) == 0, "the pieces do not matter");
    return 0;
}
