/* Lists objects, a page at a time. */
#include "backend/kube/request.h"
#include "backend/kube/rest.h"

#define PAGE_ITEMS "500"
#define LIST_BYTES_MAX (256 * MIB)
enum { PAGES_MAX = 10000, RESTARTS_MAX = 3 };

struct listing {
    json_t *items;
    struct buf token; /* for the next page; empty before the first and after the last */
    size_t bytes;
    unsigned restarts;
};

static void listing_free(struct listing *listing)
{
    json_decref(listing->items);
    buf_free(&listing->token);
}

static bool add_page(struct listing *listing, const struct kube_call *call, struct error *err)
{
    if (!call_has_object(call, err))
        return false;
    const json_t *page = call->response.doc;
    json_t *items = json_object_get(page, "items");
    if (!kube_metadata(page, "resourceVersion") || !(json_is_array(items) || json_is_null(items)))
        return fail(err, REASON_CLUSTER_UNREACHABLE, "the API server's answer is not a list");
    listing->bytes += call->response.body.len;
    if (listing->bytes > LIST_BYTES_MAX)
        return fail(err, REASON_CLUSTER_UNREACHABLE, "a list larger than the limit of 256Mi");
    json_array_extend(listing->items, items);
    const char *token = kube_metadata(page, "continue");
    buf_free(&listing->token);
    buf_add_text(&listing->token, token ? token : "");
    return true;
}

json_t *kube_list(struct kube *kube, struct kube_wait wait, const struct kube_selector *selector,
                  struct error *err)
{
    CLEANUP(listing_free) struct listing listing = {.items = json_array()};
    for (unsigned pages = 0; pages < PAGES_MAX; pages++) {
        AUTO_CALL struct kube_call call = {kube, &wait};
        if (!kube_add_selection(&call.path, selector, err))
            return NULL;
        kube_add_parameter(&call.path, "limit", PAGE_ITEMS);
        kube_add_parameter(&call.path, "continue",
                           listing.token.len > 0 ? listing.token.data : NULL);
        if (!call_send(&call, err))
            return NULL;
        if (call.response.status == HTTP_GONE && listing.restarts++ < RESTARTS_MAX) {
            json_array_clear(listing.items); /* the token expired, and its snapshot with it */
            buf_free(&listing.token);
            listing.bytes = 0;
        } else if (!add_page(&listing, &call, err)) {
            return NULL;
        } else if (listing.token.len == 0) { /* an empty page alone does not mean the end */
            return json_pack("{s{ss} sO}", "metadata", "resourceVersion",
                             kube_metadata(call.response.doc, "resourceVersion"), "items",
                             listing.items);
        }
    }
    error_set(err, REASON_CLUSTER_UNREACHABLE, "a list of more than %d pages", PAGES_MAX);
    return NULL;
}
