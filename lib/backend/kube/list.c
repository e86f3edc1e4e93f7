/* Lists objects, a page at a time. */
#include "backend/kube/request.h"
#include "backend/kube/rest.h"

#define PAGE_ITEMS "500"
#define LIST_BYTES_MAX (256 * MIB)
enum { PAGES_MAX = 10000, RESTARTS_MAX = 3 };

static bool check_page(const struct kube_call *call, size_t list_bytes, struct error *err)
{
    if (!call_has_object(call, err))
        return false;
    const json_t *page = call->response.doc;
    const json_t *items = json_object_get(page, "items");
    if (!kube_metadata(page, "resourceVersion") || !(json_is_array(items) || json_is_null(items)))
        return fail(err, REASON_CLUSTER_UNREACHABLE, "the API server's answer is not a list");
    return list_bytes <= LIST_BYTES_MAX ||
           fail(err, REASON_CLUSTER_UNREACHABLE, "a list larger than the limit of 256Mi");
}

json_t *kube_list(struct kube *kube, struct kube_wait wait, const struct kube_selector *selector,
                  struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    json_auto_t *items = json_array();
    const char *token = NULL; /* for the next page */
    size_t bytes = 0;
    for (unsigned pages = 0, restarts = 0; pages < PAGES_MAX; pages++) {
        AUTO_CALL struct kube_call call = {kube, &wait};
        if (!kube_add_selection(&call.path, selector, err))
            return NULL;
        kube_add_parameter(&call.path, "limit", PAGE_ITEMS);
        kube_add_parameter(&call.path, "continue", token);
        if (!call_send(&call, err))
            return NULL;
        if (call.response.status == HTTP_GONE && restarts++ < RESTARTS_MAX) {
            json_array_clear(items); /* the token expired, and its snapshot with it */
            token = NULL;
            bytes = 0;
            continue;
        }
        bytes += call.response.body.len;
        if (!check_page(&call, bytes, err))
            return NULL;
        const json_t *page = call.response.doc;
        json_array_extend(items, json_object_get(page, "items"));
        token = pool_strdup(&pool, kube_metadata(page, "continue"));
        if (!token || !*token) /* an empty page alone does not mean the end */
            return json_pack("{s{ss} sO}", "metadata", "resourceVersion",
                             kube_metadata(page, "resourceVersion"), "items", items);
    }
    error_set(err, REASON_CLUSTER_UNREACHABLE, "a list of more than %d pages", PAGES_MAX);
    return NULL;
}
