/* What the API server says: a refusal, and the objects that sbx-pod draws conclusions from. */
#include "backend/kube/response.h"
#include "backend/pod/network_policy.h"
#include "backend/pod/prospect.h"
#include "backend/pod/spec.h"
#include "backend/pod/status.h"
#include "fuzzer.h"

/* A status, a header, then the body. */
static void try_response(struct pool *pool, struct bytes input)
{
    AUTO_RESPONSE struct kube_response response = {(int)strtol(take_line(pool, &input), NULL, 10)};
    struct error err = {0};
    response_take_header(&response, take_line(pool, &input));
    buf_add(&response.body, input.data, input.len);
    response_parse(&response);
    response_explain(&response, &err);
    require(err.reason != REASON_NONE && response.retry_after_ms >= 0, "a refusal has a reason");
    (void)response_is_absence(&response);
}

static void try_status(struct pool *pool, struct bytes input)
{
    struct error why = {0};
    const json_t *pod = doc_keep(pool, doc_parse(input, 1, &(struct error){0}));
    const json_t *events = json_object_get(pod, "events");
    const char *message = NULL;
    (void)status_image_id(pod);
    (void)status_has_failed_pull(pod, &why);
    (void)prospect_of_node(pod, events, input.len % 2);
    (void)prospect_of_pull(&message, events);
    if (status_is_unschedulable(pod, &why) || status_is_fatal(pod, input.len % 2, &why))
        require(why.reason != REASON_NONE && *why.message, "a pod's end has a reason");
}

static void try_network_policies(struct pool *pool, struct bytes input)
{
    const json_t *policies = doc_keep(pool, doc_parse(input, 1, &(struct error){0}));
    json_auto_t *labels = json_pack("{ss}", "app", "sbx");
    (void)network_policy_opening(policies, labels);
    (void)network_policy_admits_all(json_array_get(policies, 0), labels);
}

/* The pod as admission left it. */
static void try_admitted(struct pool *pool, struct bytes input)
{
    static const char sent[] =
        "{\"metadata\":{\"labels\":{\"a\":\"b\"}},\"spec\":{\"containers\":[{\"image\":\"i\","
        "\"resources\":{\"limits\":{\"cpu\":\"1000m\",\"memory\":\"1048576\"}}}]}}";
    struct error err;
    const struct pod_spec spec = {.pod = doc_keep(pool, doc_parse(bytes_of(sent), 1, &err))};
    json_t *pod = doc_keep(pool, doc_parse(input, 1, &err));
    struct pod_admission admission;
    if (json_is_object(pod) && pod_check_admitted(pool, &spec, pod, &admission, &err))
        require(!json_is_true(json_object_get(json_object_get(pod, "spec"), "hostNetwork")) &&
                    json_array_size(json_object_get(json_object_get(pod, "spec"), "containers")) ==
                        1,
                "admission adds no container, and not the node's network");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    static const struct target targets[] = {
        {'a', try_admitted}, {'n', try_network_policies}, {'r', try_response}, {'s', try_status}};
    return try_target(targets, LEN(targets), data, len);
}
