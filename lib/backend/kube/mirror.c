#include "backend/kube/mirror.h"

#include "backend/kube/response.h"
#include "core/base/text.h"

#define EVENT_BYTES_MAX (8 * MIB)
enum { OBJECTS_MAX = 100000 };

void mirror_free(struct kube_mirror *mirror)
{
    json_decref(mirror->objects);
    buf_free(&mirror->version);
    buf_free(&mirror->line);
}

static bool malformed(struct error *err, const char *what)
{
    return fail(err, REASON_CLUSTER_UNREACHABLE, "a watch brought %s", what);
}

static bool take_version(struct kube_mirror *mirror, const json_t *object, struct error *err)
{
    const char *version = kube_metadata(object, "resourceVersion");
    if (!version || !*version)
        return malformed(err, "no resourceVersion");
    buf_free(&mirror->version);
    buf_add_text(&mirror->version, version);
    return true;
}

static bool take_object(struct kube_mirror *mirror, enum kube_event_type type, json_t *object,
                        struct error *err)
{
    const char *uid = kube_metadata(object, "uid");
    if (!uid)
        return malformed(err, "an object without a uid");
    if (type == KUBE_DELETED)
        json_object_del(mirror->objects, uid);
    else if (json_object_size(mirror->objects) < OBJECTS_MAX)
        put(mirror->objects, uid, json_incref(object));
    else
        return malformed(err, "more than 100000 objects");
    return mirror->report(mirror->context, type, object, err);
}

/* Before the objects that exist, one of which may have taken the name. */
static bool report_missing(struct kube_mirror *mirror, const json_t *items, struct error *err)
{
    json_auto_t *missing = json_copy(mirror->objects);
    for (size_t i = 0; i < json_array_size(items); i++) {
        const char *listed = kube_metadata(json_array_get(items, i), "uid");
        if (listed)
            json_object_del(missing, listed);
    }
    const char *uid;
    json_t *object;
    json_object_foreach (missing, uid, object)
        if (!take_object(mirror, KUBE_DELETED, object, err))
            return false;
    return true;
}

bool mirror_take_list(struct kube_mirror *mirror, const json_t *list, struct error *err)
{
    const json_t *items = json_object_get(list, "items");
    if (!mirror->objects)
        mirror->objects = json_object();
    if (!report_missing(mirror, items, err))
        return false;
    for (size_t i = 0; i < json_array_size(items); i++)
        if (!take_object(mirror, KUBE_CHANGED, json_array_get(items, i), err))
            return false;
    return take_version(mirror, list, err) &&
           mirror->report(mirror->context, KUBE_SYNCED, NULL, err);
}

static bool take_error(struct kube_mirror *mirror, json_t *status, struct error *err)
{
    json_int_t code = json_integer_value(json_object_get(status, "code"));
    struct kube_response response = {.status = code > 0 && code < 1000 ? (int)code : 0,
                                     .doc = status};
    if (code == HTTP_GONE)
        buf_free(&mirror->version);
    return fail_response(&response, err);
}

static bool take_event(struct kube_mirror *mirror, struct bytes line, struct error *err)
{
    json_auto_t *event = doc_parse(line, 1, err);
    json_t *object = json_object_get(event, "object");
    const char *type = doc_text(event, "type");
    if (is_same_text(type, "ADDED") || is_same_text(type, "MODIFIED"))
        return take_object(mirror, KUBE_CHANGED, object, err) && take_version(mirror, object, err);
    if (is_same_text(type, "DELETED"))
        return take_object(mirror, KUBE_DELETED, object, err) && take_version(mirror, object, err);
    if (is_same_text(type, "BOOKMARK"))
        return take_version(mirror, object, err);
    if (is_same_text(type, "ERROR"))
        return take_error(mirror, object, err);
    return malformed(err, "a line that is no event");
}

bool mirror_take_bytes(struct kube_mirror *mirror, struct bytes piece, struct error *err)
{
    struct buf *line = &mirror->line;
    while (piece.len > 0) {
        const size_t available = piece.len;
        const struct bytes part = bytes_take_line(&piece);
        if (line->len + part.len >= EVENT_BYTES_MAX)
            return malformed(err, "an event larger than the limit of 8Mi");
        buf_add(line, part.data, part.len);
        if (part.len == available) /* its end is still to come */
            break;
        if (line->len > 0 && !take_event(mirror, buf_bytes(line), err))
            return false;
        buf_resize(line, 0);
    }
    return true;
}
