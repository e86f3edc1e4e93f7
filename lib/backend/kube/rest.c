#include "backend/kube/rest.h"

#include <stdio.h>
#include <string.h>

#include "backend/kube/request.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/ulid.h"

#define PAGE_ITEMS "500"
#define LIST_BYTES_MAX (256 * MIB)
enum { PAGES_MAX = 10000, RESTARTS_MAX = 3 };

/* The object that was asked for, or NULL if the server says there is none. */
static bool take_object(const struct kube_call *call, json_t **object, struct error *err)
{
    *object = NULL;
    if (response_is_absence(&call->response))
        return true;
    if (!call_has_object(call, err))
        return false;
    if (!kube_metadata(call->response.doc, "uid"))
        return fail(err, REASON_CLUSTER_UNREACHABLE, "the API server's answer has no metadata.uid");
    *object = json_incref(call->response.doc);
    return true;
}

bool kube_get(struct kube *kube, struct kube_wait wait, const struct kube_ref *ref, json_t **object,
              struct error *err)
{
    AUTO_CALL struct kube_call call = {kube, &wait};
    return kube_add_path(&call.path, ref, err) && call_send(&call, err) &&
           take_object(&call, object, err);
}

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

/* After a lost answer, the next try meets the first one's object: as a name that is taken, or as a
 * quota that is used up. */
static bool find_own(struct kube *kube, struct kube_wait wait, const struct kube_ref *ref,
                     const char *mark, struct kube_creation *out)
{
    struct error unknown;
    json_auto_t *found = NULL;
    if (!kube_get(kube, wait, ref, &found, &unknown) || !found) {
        *out = (struct kube_creation){.may_exist = true}; /* the lost one may be on its way yet */
        return false;
    }
    bool is_own =
        is_same_text(kube_text(found, "metadata.annotations." KUBE_CREATION_ANNOTATION), mark);
    *out = (struct kube_creation){.object = is_own ? json_incref(found) : NULL,
                                  .is_name_taken = !is_own};
    return is_own;
}

bool kube_create(struct kube *kube, struct kube_wait wait, const json_t *manifest,
                 enum kube_effect effect, struct kube_creation *out, struct error *err)
{
    struct kube_ref ref;
    struct ulid mark;
    AUTO_BUF struct buf object_path = {0};
    AUTO_CALL struct kube_call call = {kube, &wait, "POST"};
    *out = (struct kube_creation){0};
    if (!kube_ref_of(manifest, &ref, err) || !ulid_make(&mark, err) ||
        (ref.kind != KUBE_ACCESS_REVIEW && !kube_add_path(&object_path, &ref, err)) ||
        !kube_add_selection(&call.path, &(struct kube_selector){ref.kind, ref.namespace}, err))
        return false;
    kube_add_parameter(&call.path, "fieldValidation", "Strict");
    kube_add_parameter(&call.path, "dryRun", effect == KUBE_DRY_RUN ? "All" : NULL);

    bool is_stored = effect == KUBE_FOR_REAL && ref.kind != KUBE_ACCESS_REVIEW;
    json_auto_t *body = json_deep_copy(manifest);
    json_auto_t *marks =
        json_pack("{s{s{ss}}}", "metadata", "annotations", KUBE_CREATION_ANNOTATION, mark.text);
    if (is_stored)
        json_object_update_recursive(body, marks);
    call.body = body;
    if (call_send(&call, err) && call_has_object(&call, err)) {
        if (!is_stored || kube_metadata(call.response.doc, "uid")) {
            out->object = json_incref(call.response.doc);
            return true;
        }
        error_set(err, REASON_CLUSTER_UNREACHABLE, "the API server's answer has no metadata.uid");
    }
    out->is_name_taken = response_has_reason(&call.response, "AlreadyExists");
    return is_stored && (call.is_in_doubt || response_is_success(&call.response)) &&
           find_own(kube, wait, &ref, mark.text, out);
}

/* The name now belongs to an object other than the one with the uid that we gave. */
static bool is_other_uid(const struct kube_response *response)
{
    return (response->status == HTTP_CONFLICT && response_says(response, "UID in ")) ||
           (response->status == HTTP_INVALID && response_says(response, "metadata.uid: "));
}

bool kube_patch(struct kube *kube, struct kube_wait wait, const struct kube_ref *ref,
                const json_t *patch, json_t **object, struct error *err)
{
    AUTO_CALL struct kube_call call = {kube, &wait, "PATCH", patch};
    *object = NULL;
    if (!kube_add_path(&call.path, ref, err))
        return false;
    kube_add_parameter(&call.path, "fieldValidation", "Strict");
    return call_send(&call, err) &&
           (is_other_uid(&call.response) || take_object(&call, object, err));
}

static bool require_uid(const struct kube_deletion *deletion, struct error *err)
{
    return (deletion->uid && *deletion->uid) ||
           fail(err, REASON_BAD_INPUT, "a deletion needs a uid");
}

bool kube_delete(struct kube *kube, struct kube_wait wait, const struct kube_deletion *deletion,
                 bool *is_gone, struct error *err)
{
    *is_gone = false;
    if (!require_uid(deletion, err))
        return false;

    /* Where there is a body, the server reads no option from the query. */
    json_auto_t *options = json_pack("{ss ss ss}", "apiVersion", "v1", "kind", "DeleteOptions",
                                     "propagationPolicy", "Background");
    put_text(put_object(options, "preconditions"), "uid", deletion->uid);
    if (deletion->grace_seconds != KUBE_OWN_GRACE)
        put_integer(options, "gracePeriodSeconds", deletion->grace_seconds);

    AUTO_CALL struct kube_call call = {kube, &wait, "DELETE", options};
    if (!kube_add_path(&call.path, &deletion->ref, err) || !call_send(&call, err))
        return false;
    *is_gone = response_is_absence(&call.response) || is_other_uid(&call.response);
    return *is_gone || call_has_object(&call, err);
}

bool kube_confirm_gone(struct kube *kube, struct kube_wait wait,
                       const struct kube_deletion *deletion, struct error *err)
{
    enum { FIRST_PAUSE_MS = 20, LAST_PAUSE_MS = 500 };
    bool was_there = false;
    if (!require_uid(deletion, err))
        return false;
    for (int64_t pause_ms = FIRST_PAUSE_MS;; pause_ms = MIN(pause_ms * 3 / 2, LAST_PAUSE_MS)) {
        json_auto_t *object = NULL;
        if (!kube_get(kube, wait, &deletion->ref, &object, err))
            break;
        if (!is_same_text(kube_metadata(object, "uid"), deletion->uid))
            return true;
        was_there = true;
        if (!wait_pause(&wait, pause_ms, err))
            break;
    }
    if (was_there && steady_ms() >= wait.deadline_ms)
        error_set(err, REASON_CLUSTER_UNREACHABLE,
                  "the %s %s is still there; a finalizer or a lost node may hold it",
                  kube_resources[deletion->ref.kind].kind, deletion->ref.name);
    return false;
}

bool kube_ask_server(struct kube *kube, struct kube_wait wait, struct kube_server_info *out,
                     struct error *err)
{
    AUTO_CALL struct kube_call call = {kube, &wait};
    buf_add_text(&call.path, "/version");
    if (!call_send(&call, err) || !call_has_object(&call, err))
        return false;
    const char *version = doc_text(call.response.doc, "gitVersion");
    if (!version || call.response.date_unix_ms == 0)
        return fail(err, REASON_CLUSTER_UNREACHABLE, "%s does not tell its version and its time",
                    kube_server(kube));
    (void)snprintf(out->version, sizeof out->version, "%s", version);
    out->unix_time_ms = call.response.date_unix_ms;
    return true;
}

/* From the list of all groups, since a 404 for one of them could be a proxy's. */
bool kube_ask_serving(struct kube *kube, struct kube_wait wait, enum kube_kind kind,
                      struct kube_serving *out, struct error *err)
{
    const char *wanted = kube_resources[kind].api_version;
    AUTO_CALL struct kube_call call = {kube, &wait};
    buf_add_text(&call.path, "/apis");
    if (!call_send(&call, err) || !call_has_object(&call, err))
        return false;
    const json_t *groups = json_object_get(call.response.doc, "groups");
    *out = (struct kube_serving){0};
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *group = json_array_get(groups, i);
        const char *preferred = kube_text(group, "preferredVersion.groupVersion");
        if (!preferred || strncmp(preferred, wanted, strcspn(wanted, "/") + 1) != 0)
            continue;
        (void)snprintf(out->preferred, sizeof out->preferred, "%s", preferred);
        const json_t *versions = json_object_get(group, "versions");
        for (size_t j = 0; j < json_array_size(versions); j++)
            out->is_served |=
                is_same_text(doc_text(json_array_get(versions, j), "groupVersion"), wanted);
    }
    return json_is_array(groups) || fail(err, REASON_CLUSTER_UNREACHABLE,
                                         "%s does not list its API groups", kube_server(kube));
}
