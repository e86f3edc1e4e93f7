/* A watch's body. However it is cut into pieces, the events are the same. */
#include <string.h>

#include "backend/kube/mirror.h"
#include "documents.h"

static bool note(void *log, enum kube_event_type type, const json_t *object, struct error *err)
{
    (void)err;
    require(type == KUBE_SYNCED || kube_metadata(object, "uid"), "an object has a uid");
    buf_printf(log, "%d %s\n", type, object ? kube_metadata(object, "uid") : "");
    return true;
}

static void follow(struct bytes body, size_t piece_len, struct buf *log)
{
    struct error err;
    AUTO_MIRROR struct kube_mirror mirror = {note, log};
    json_auto_t *empty = json_pack("{s{ss} s[]}", "metadata", "resourceVersion", "1", "items");
    bool ok = mirror_take_list(&mirror, empty, &err);
    for (size_t at = 0; ok && at < body.len; at += piece_len)
        ok = mirror_take_bytes(&mirror,
                               (struct bytes){body.data + at, MIN(piece_len, body.len - at)}, &err);
    buf_printf(log, "%d %s\n", ok, buf_text(&mirror.version));
    require(mirror_take_list(&mirror, empty, &err) && json_object_size(mirror.objects) == 0,
            "an empty list deletes everything");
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
