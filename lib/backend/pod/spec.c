#include "backend/pod/spec.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "backend/pod/boundary.h"
#include "backend/pod/marks.h"
#include "backend/pod/places.h"
#include "backend/pod/template.h"
#include "core/base/text.h"
#include "core/base/ulid.h"

static const char pod_template[] =
#include "kubernetes_pod.inc"
    ;

/* Each writable place, and its subPath on the one disk. */
static const struct pair writable_places[] = {
    {"/workspace", "workspace"}, {"/home/sandbox", "home"}, {"/tmp", "tmp"},
    {"/var/tmp", "tmp"},         {"/dev/shm", "shm"},
};

/* A spec in the making. */
struct spec_builder {
    struct pool *pool;
    const struct pod_terms *terms;
    const struct sandbox_spec *wanted;
    struct pod_place place;
    json_t *values; /* for the template */
};

const char *pod_default_namespace(const struct policy *policy, const char *flag,
                                  const char *context)
{
    if (flag || policy->kubernetes.place.namespace)
        return flag ? flag : policy->kubernetes.place.namespace;
    return context && *context && strcmp(context, "default") != 0 ? context : POD_DEFAULT_NAMESPACE;
}

/* An id that cannot be a label's value is there by its hash, and whole in an annotation. */
static void put_label(json_t *values, const char *key, const char *id)
{
    enum { LABEL_MAX = 63 };
    const size_t len = strlen(id);
    if (!is_word(id, "-_.") || len > LABEL_MAX || !isalnum((unsigned char)id[0]) ||
        !isalnum((unsigned char)id[len - 1]))
        put(values, key, json_sprintf("sha256-%.40s", sha256_of(bytes_of(id)).hex));
    else
        put_text(values, key, id);
}

static void add_resources(const struct spec_builder *builder)
{
    const struct kubernetes_policy *kubernetes = &builder->wanted->authority.policy->kubernetes;
    const struct sandbox_spec *wanted = builder->wanted;
    const int64_t *of = wanted->limits.of;
    json_t *limits = put_object(builder->values, "limits");
    put_amount(limits, "cpu", of[LIMIT_CPU_RATE], "m");
    put_text(limits, "ephemeral-storage", "16Mi"); /* only the agent's own log is on disk */
    if (wanted->gpus)
        put_amount(limits, kubernetes->gpu_resource, wanted->gpus, "");

    json_t *requests = json_copy(limits);
    put_amount(requests, "cpu", (of[LIMIT_CPU_RATE] * kubernetes->cpu_request_percent + 99) / 100,
               "m");
    put(builder->values, "requests", requests);
}

/* The built-in image for shell and commands has no Python, which the next step may well want. */
static const struct runtime *runtime_of(const struct spec_builder *builder)
{
    const struct runtime *own = builder->wanted->authority.runtime;
    const struct runtime *python = policy_runtime(builder->wanted->authority.policy, "python");
    const bool is_plain =
        strcmp(own->language, "shell") == 0 || strcmp(own->language, LANGUAGE_COMMAND) == 0;
    return builder->wanted->is_live && is_plain && !own->has_own_image && python ? python : own;
}

static bool add_image(const struct spec_builder *builder, struct pod_spec *out, struct error *err)
{
    const struct kubernetes_policy *kubernetes = &builder->wanted->authority.policy->kubernetes;
    const struct runtime *runtime = out->runtime = runtime_of(builder);
    out->image = runtime->image;
    if (!out->image)
        return fail(err, REASON_RUNTIME_MISSING,
                    "the policy names no image for %s; set runtimes.%s.image", runtime->language,
                    runtime->language);
    if (!image_is_approved(builder->pool, kubernetes, out->image))
        return fail(err, REASON_POLICY,
                    "runtimes.%s.image: %.200s is not from the policy's kubernetes.registries",
                    runtime->language, out->image);

    out->mirror_images = image_mirror_names(builder->pool, kubernetes, out->image);
    put_text(builder->values, "container", POD_CONTAINER);
    put_text(builder->values, "image", out->image);
    put_text(builder->values, "pull_policy", kubernetes->image_pull_policy);
    put_names(builder->values, "pull_secrets", &builder->place.pull_secrets);
    return true;
}

static bool add_agent(const struct spec_builder *builder, enum arch arch, struct error *err)
{
    const struct bytes agent = builder->terms->agents[arch];
    if (!agent.data)
        return fail(err, REASON_RUNTIME_MISSING,
                    "there is no sbx-agent for %s; build sbx where a cross compiler for it is "
                    "installed",
                    arch_names[arch]);
    put(builder->values, "agent_name",
        json_sprintf("sbx-agent-%s-%.20s", arch_names[arch], sha256_of(agent).hex));
    put_text(builder->values, "agent_dir", LAYOUT_AGENT_DIR);
    put(builder->values, "command", json_pack("[ss]", LAYOUT_AGENT_PATH, LAYOUT_SERVE));
    put_text(builder->values, "hostname", LAYOUT_HOSTNAME);
    put_integer(builder->values, "grace", LAYOUT_GRACE_SECONDS);
    put_text(builder->values, "termination_log", LAYOUT_TERMINATION_LOG);
    return true;
}

/* The node always has a named architecture, since the agent is built for one. */
static void add_placement(struct spec_builder *builder, enum arch arch)
{
    struct pairs *selector = &builder->place.node_selector;
    pairs_set(builder->pool, selector, "kubernetes.io/os", "linux");
    pairs_set(builder->pool, selector, "kubernetes.io/arch", arch_names[arch]);
    put_pairs(builder->values, "node_selector", selector);

    json_t *tolerations = builder->place.tolerations;
    if (builder->wanted->gpus) /* nodes with GPUs are commonly tainted with the resource's name */
        json_array_append_new(tolerations,
                              json_pack("{ssssss}", "key",
                                        builder->wanted->authority.policy->kubernetes.gpu_resource,
                                        "operator", "Exists", "effect", "NoSchedule"));
    put(builder->values, "tolerations", json_incref(tolerations));
    put_text(builder->values, "runtime_class",
             builder->wanted->authority.policy->levels[builder->wanted->risk].runtime_class);
    const struct kubernetes_policy *kubernetes = &builder->wanted->authority.policy->kubernetes;
    put_text(builder->values, "priority_class", kubernetes->priority_class);
    put(builder->values, "marks", marks_new(kubernetes, MARKS_FOR_RUN));
}

/* Two volumes of one claim can leave a pod waiting for ever, so grants share one. */
static const char *claim_volume(struct pool *pool, json_t *volumes, const char *claim)
{
    const char *name = pool_printf(pool, "data-%.12s", sha256_of(bytes_of(claim)).hex);
    for (size_t i = 0; i < json_array_size(volumes); i++)
        if (strcmp(doc_text(json_array_get(volumes, i), "name"), name) == 0)
            return name;
    json_array_append_new(volumes, json_pack("{sss{sssb}}", "name", name, "persistentVolumeClaim",
                                             "claimName", claim, "readOnly", true));
    return name;
}

static bool add_mounts(const struct spec_builder *builder, struct error *err)
{
    json_t *mounts = put_array(builder->values, "mounts");
    json_t *claims = put_array(builder->values, "claims");
    for (size_t i = 0; i < LEN(writable_places); i++)
        json_array_append_new(mounts, json_pack("{ssssss}", "name", "disk", "subPath",
                                                writable_places[i].value, "mountPath",
                                                writable_places[i].name));
    for (size_t i = 0; i < builder->wanted->authority.grants.count; i++) {
        const struct capability *grant = &builder->wanted->authority.grants.items[i];
        if (grant->kind != CAPABILITY_DATA)
            continue;
        if (!grant->data.claim)
            return fail(err, REASON_POLICY,
                        "capabilities: the policy gives %s no claim, so a pod cannot have it",
                        grant->name);
        json_t *mount = append_object(mounts);
        put_text(mount, "name", claim_volume(builder->pool, claims, grant->data.claim));
        put_text(mount, "mountPath", grant->data.path);
        put(mount, "readOnly", json_true());
    }
    return true;
}

/* A grant spells its ports as Kubernetes does. */
static void add_egress(const struct spec_builder *builder)
{
    const struct authority *authority = &builder->wanted->authority;
    json_auto_t *grants = authority_grants(authority);
    json_t *rules = put_array(builder->values, "egress");
    for (size_t i = 0; i < authority->grants.count; i++) {
        const struct capability *grant = &authority->grants.items[i];
        if (grant->kind != CAPABILITY_CIDR)
            continue;
        json_t *rule = append_object(rules);
        json_t *peers = put_array(rule, "to");
        for (size_t j = 0; j < grant->cidr.cidrs.count; j++)
            put_text(put_object(append_object(peers), "ipBlock"), "cidr",
                     grant->cidr.cidrs.items[j]);
        put(rule, "ports",
            json_incref(json_object_get(json_object_get(grants, grant->name), "ports")));
    }
}

/* For the resolver and the ports of granted hosts, on loopback. It goes by the policy, so that a
 * warm pod suits a run with or without a network. */
static void add_sysctls(const struct spec_builder *builder)
{
    const struct policy *policy = builder->wanted->authority.policy;
    json_t *sysctls = put_array(builder->values, "sysctls");
    for (size_t i = 0; i < policy->capabilities.count; i++)
        if (policy->capabilities.items[i].kind == CAPABILITY_HTTP) {
            json_t *sysctl = append_object(sysctls);
            put_text(sysctl, "name", "net.ipv4.ip_unprivileged_port_start");
            put_text(sysctl, "value", "0");
            return;
        }
}

/* A Python that waits was started for one runtime, and cannot change its lockdown. */
static void put_preloading(json_t *values, const struct sandbox_spec *wanted)
{
    if (wanted->authority.runtime->preload.count == 0)
        return;
    put_text(values, "language", wanted->authority.runtime->language);
    put_integer(values, "pids", wanted->limits.of[LIMIT_PIDS]);
    put_integer(values, "open_files", wanted->limits.of[LIMIT_OPEN_FILES]);
    put(values, "has_ip_sockets", json_boolean(needs_boundary(&wanted->authority)));
}

/* Its first step chooses the image, and pod_check_step sees to the limits that can change. */
static void put_live(json_t *values, const struct sandbox_spec *wanted)
{
    const struct policy *policy = wanted->authority.policy;
    json_t *images =
        put_object(values, "image"); /* so that it ends when the policy withdraws one */
    for (size_t i = 0; i < policy->runtimes.count; i++)
        put_text(images, policy->runtimes.items[i].language, policy->runtimes.items[i].image);
    put_strings(values, "registries", &policy->kubernetes.registries);
    put(values, "is_unverified", json_boolean(policy->kubernetes.accepts_unverified_network));
    json_object_del(values, "limits");
    json_object_del(values, "requests");
    put_integer(values, "gpus", wanted->gpus);
    put_integer(values, "live_open_files", wanted->limits.of[LIMIT_OPEN_FILES]);
}

/* Of every value so far, so that one which is added later cannot be forgotten here. */
static struct sha256 kind_of(const struct spec_builder *builder)
{
    json_auto_t *values = json_copy(builder->values);
    if (builder->wanted->is_live) {
        put_live(values, builder->wanted);
    } else {
        put_integer(values, "workspace", builder->wanted->limits.of[LIMIT_WORKSPACE_BYTES]);
        put_preloading(values, builder->wanted);
    }
    AUTO_BUF struct buf line = {0};
    doc_add_line(&line, values);
    return sha256_of(buf_bytes(&line));
}

const char *pod_new_name(struct pool *pool, struct error *err)
{
    struct ulid ulid;
    if (!ulid_make(&ulid, err))
        return NULL;
    for (char *c = ulid.text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return pool_printf(pool, "sbx-%s", ulid.text);
}

bool pod_spec_plan(struct pool *pool, const struct pod_terms *terms,
                   const struct sandbox_spec *wanted, struct pod_spec *out, struct error *err)
{
    const struct policy *policy = wanted->authority.policy;
    const struct tenant *tenant = wanted->authority.tenant;
    struct spec_builder builder = {pool, terms, wanted, policy_pod_place(pool, policy, tenant),
                                   doc_keep(pool, json_object())};
    if (!tenant || !tenant->place.namespace)
        builder.place.namespace =
            pod_default_namespace(policy, terms->flag_namespace, terms->context_namespace);
    *out = (struct pod_spec){
        .namespace = builder.place.namespace,
        .arch = wanted->arch ? wanted->arch : policy->kubernetes.default_arch,
        .is_controlled = policy->kubernetes.has_sandboxes,
        .uids = builder.place.uids,
        .values = builder.values,
    };
    if (!namespace_check(out->namespace, err) || !add_image(&builder, out, err) ||
        !add_mounts(&builder, err) || !add_agent(&builder, out->arch, err))
        return false;
    out->agent_file = terms->agents[out->arch];
    put_text(out->values, "namespace", out->namespace);
    /* Admission goes by this, and a probe of --check has only the default tenant's id. */
    const char *id = tenant ? tenant->id : policy->lists_tenants ? CHECK_TENANT : wanted->tenant_id;
    put_label(out->values, "tenant_label", id);
    put_text(out->values, "tenant_id", id);
    add_resources(&builder);
    add_egress(&builder);
    add_sysctls(&builder);
    add_placement(&builder, out->arch);
    put(out->values, "is_controlled", json_boolean(out->is_controlled));
    out->kind = kind_of(&builder);

    out->name = pod_new_name(pool, err);
    put_text(out->values, "name", out->name);
    return out->name != NULL;
}

/* RLIMIT_NPROC counts a uid's processes across a node. A runner starts at a random place in the
 * range and counts on, so its own pods differ until it has gone round the range. */
static void add_user(struct pool *pool, const struct pod_spec *spec)
{
    static atomic_uint_least64_t next;
    const struct sha256 seed = sha256_of(bytes_of(spec->name));
    uint_least64_t unset = 0;
    atomic_compare_exchange_strong(&next, &unset,
                                   strtoull(pool_strndup(pool, seed.hex, 12), NULL, 16));
    const int64_t uid =
        spec->uids.first + (int64_t)(atomic_fetch_add(&next, 1) % (uint64_t)spec->uids.count);
    put_integer(spec->values, "uid", uid);
    put(spec->values, "passwd",
        json_sprintf("root:x:0:0::/:/bin/false\n"
                     "sandbox:x:%" PRId64 ":%" PRId64 "::/home/sandbox:/bin/sh\n",
                     uid, uid));
    put(spec->values, "group", json_sprintf("root:x:0:\nsandbox:x:%" PRId64 ":\n", uid));
}

struct pod_sizes pod_sizes(const struct sandbox_spec *spec)
{
    const int64_t workspace_bytes = spec->limits.of[LIMIT_WORKSPACE_BYTES];
    /* Disk for the files that steps leave, and as much memory again for the padding of a step with
     * a smaller workspace. It is all padding until then, and so really in use. */
    const int64_t extra_bytes = spec->is_live ? MIN(workspace_bytes / MIB, 128) * MIB + 4 * MIB : 0;
    const int64_t given_bytes = spec->room.file_bytes + extra_bytes;
    const int64_t agent_bytes = 2 * MIB + LAYOUT_RESERVE_BYTES + extra_bytes;
    /* The kernel also charges for each inode and name, and for its index of pages. */
    const int64_t kernel_bytes = spec->room.file_count * 2 * KIB + given_bytes / 256;
    const int64_t total = spec->limits.of[LIMIT_MEMORY] + agent_bytes + given_bytes + kernel_bytes;
    return (struct pod_sizes){
        .disk_bytes = MAX(given_bytes + workspace_bytes / PAGE_BYTES * PAGE_BYTES, PAGE_BYTES),
        .memory_bytes = total / PAGE_BYTES * PAGE_BYTES,
    };
}

bool pod_spec_fill(struct pool *pool, struct pod_spec *spec, const struct sandbox_spec *wanted,
                   const struct sandbox_owner *owner, struct error *err)
{
    json_t *values = spec->values;
    put_label(values, "state_label", owner->state_id);
    put_label(values, "execution_label", owner->execution_id);
    put_text(values, "execution_id", owner->execution_id);
    put_text(values, "digest", owner->digest);
    put_text(values, "risk", risk_names[wanted->risk]);
    add_user(pool, spec);

    const struct pod_sizes sizes = pod_sizes(wanted);
    spec->seconds = wanted->room.seconds;
    put_integer(values, "lifetime", spec->seconds);
    put_amount(values, "lifetime_text", spec->seconds, "");
    put_amount(values, "disk_size", sizes.disk_bytes, "");
    put_amount(json_object_get(values, "limits"), "memory", sizes.memory_bytes, "");
    put_amount(json_object_get(values, "requests"), "memory", sizes.memory_bytes, "");

    const json_t *objects = template_fill(pool, pod_template, values, err);
    spec->agent = json_object_get(objects, "agent");
    spec->network_policy = json_object_get(objects, "network_policy");
    spec->pod = json_object_get(objects, "pod");
    json_object_update_recursive(json_object_get(spec->pod, "metadata"),
                                 json_object_get(values, "marks"));
    return objects != NULL;
}

json_t *pod_spec_whole_agent(const struct pod_spec *spec)
{
    if (!json_object_get(spec->agent, "binaryData"))
        put_base64(put_object(spec->agent, "binaryData"), LAYOUT_AGENT_KEY, spec->agent_file);
    return spec->agent;
}

bool pod_spec_reassign(struct pool *pool, struct pod_spec *spec, const struct sandbox *wanted,
                       int64_t age_seconds, struct pod_changes *out, struct error *err)
{
    struct sandbox_spec aged = wanted->spec;
    aged.room.seconds = MIN(age_seconds + aged.room.seconds, spec->seconds);
    struct pod_spec model = *spec;
    if (!pod_spec_fill(pool, &model, &aged, &wanted->owner, err))
        return false;
    json_t *marks = json_object_get(model.network_policy, "metadata");
    /* Its NetworkPolicy selects by this one, so a change to it must show, and not be mended. */
    json_object_del(json_object_get(marks, "labels"), "sbx/run");
    *out = (struct pod_changes){
        doc_keep(pool, json_pack("{sO}", "metadata", marks)),
        doc_keep(pool, json_pack("{sOs{sI}}", "metadata", marks, "spec", "activeDeadlineSeconds",
                                 (json_int_t)model.seconds)),
    };
    json_object_update_recursive(spec->network_policy, out->network_policy);
    json_object_update_recursive(spec->pod, out->pod);
    return true;
}
