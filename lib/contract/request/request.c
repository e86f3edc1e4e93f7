/* A request to and from JSON. */
#include "contract/request/request.h"

#include <string.h>

#include "contract/request/manifest.h"
#include "core/json/stream.h"

const char *const network_names[NETWORK_END] = {NULL, "deny", "capabilities"};
const char *const filesystem_names[FILESYSTEM_END] = {NULL, "workspace-readwrite-only"};
const char *const packages_names[PACKAGES_END] = {NULL, "none", "approved-mirror-only"};
const struct range gpus_range = {UNIT_COUNT, 1, 1024};

static bool read_identity(struct pool *pool, const struct node *doc, struct identity *out,
                          struct error *err)
{
    /* No early exit, so that one bad field does not lose the others. */
    bool ok = read_pairs(FIELD(doc, "labels"), pool, &out->labels, err);
    ok &= read_text(FIELD(doc, "trace_id"), &out->trace_id, err);
    ok &= read_text(FIELD(doc, "subject"), &out->subject, err);
    ok &= read_text(FIELD(doc, "tenant_id"), &out->tenant_id, err);
    ok &= read_text(FIELD(doc, "execution_id"), &out->execution_id, err);
    return ok;
}

struct identity identity_salvage(struct pool *pool, json_t *doc)
{
    struct identity identity = {0};
    (void)!read_identity(pool, &(const struct node){.value = doc}, &identity, &(struct error){0});
    return identity;
}

void identity_put(json_t *doc, const struct identity *identity)
{
    put_text(doc, "execution_id", identity->execution_id);
    put_text(doc, "tenant_id", identity->tenant_id);
    put_text(doc, "subject", identity->subject);
    put_text(doc, "trace_id", identity->trace_id);
}

static bool read_placement(const struct node *node, struct request *out, struct error *err)
{
    static const char *const fields[] = {"arch", "gpus"};
    return read_object(node, NAMES(fields), err) &&
           read_choice(FIELD(node, "arch"), NAMES(arch_names), &out->arch, err) &&
           read_quantity(FIELD(node, "gpus"), &gpus_range, &out->gpus, err);
}

static void put_placement(json_t *doc, const struct request *request)
{
    json_t *placement = request->arch || request->gpus ? put_object(doc, "placement") : NULL;
    if (request->arch)
        put_text(placement, "arch", arch_names[request->arch]);
    if (request->gpus)
        put_integer(placement, "gpus", request->gpus);
}

/* The fields that a proposal may hold too. */
static bool read_program(struct pool *pool, const struct node *node, enum request_form form,
                         struct request *out, struct error *err)
{
    return read_bytes(FIELD(node, "code"), &out->code, err) &&
           manifest_read(pool, FIELD(node, "files"), form == FORM_CONTRACT, &out->files, err) &&
           read_text(FIELD(node, "entrypoint"), &out->entrypoint, err) &&
           read_strings(FIELD(node, "args"), pool, &out->args, err) &&
           read_content(node, "stdin", pool, &out->standard_input, err);
}

static bool read_authority(struct pool *pool, const struct node *doc, struct request *out,
                           struct error *err)
{
    return limits_read(doc, &out->limits, err) &&
           read_strings(FIELD(doc, "capabilities"), pool, &out->capabilities, err) &&
           read_choice(FIELD(doc, "effect"), NAMES(effect_names), &out->effect, err) &&
           read_choice(FIELD(doc, "risk"), NAMES(risk_names), &out->risk, err) &&
           read_choice(FIELD(doc, "network"), NAMES(network_names), &out->network, err) &&
           read_choice(FIELD(doc, "filesystem"), NAMES(filesystem_names), &out->filesystem, err) &&
           read_choice(FIELD(doc, "packages"), NAMES(packages_names), &out->packages, err) &&
           artifact_rules_read(pool, FIELD(doc, "artifacts"), &out->artifacts, err) &&
           read_strings(FIELD(doc, "install"), pool, &out->install, err) &&
           read_strings(FIELD(doc, "waive"), pool, &out->waive, err) &&
           read_text(FIELD(doc, "session"), &out->session, err) &&
           read_placement(FIELD(doc, "placement"), out, err);
}

bool request_read_fields(struct pool *pool, const struct node *doc, enum request_form form,
                         struct names own_fields, struct request *out, struct error *err)
{
    static const char *const shared_fields[] = {
        "kind",    "version",   "execution_id", "tenant_id",    "subject", "trace_id",
        "labels",  "language",  "entrypoint",   "command",      "args",    "files",
        "inputs",  "stdin",     "stdin_base64", "env",          "effect",  "risk",
        "network", "packages",  "filesystem",   "capabilities", "install", "waive",
        "session", "placement", "artifacts",    "lint",
    };
    struct strings known = {0};
    for (size_t i = 0; i < own_fields.count; i++)
        strings_add(pool, &known, own_fields.items[i]);
    for (size_t i = 0; i < LEN(shared_fields); i++)
        strings_add(pool, &known, shared_fields[i]);
    limits_add_fields(pool, &known);

    *out = (struct request){0};
    return read_object(doc, (struct names){known.items, known.count}, err) &&
           read_identity(pool, doc, &out->identity, err) &&
           read_text(FIELD(doc, "language"), &out->language, err) &&
           read_program(pool, doc, form, out, err) &&
           read_strings(FIELD(doc, "command"), pool, &out->command, err) &&
           manifest_read(pool, FIELD(doc, "inputs"), form == FORM_CONTRACT, &out->inputs, err) &&
           read_pairs(FIELD(doc, "env"), pool, &out->env, err) &&
           read_authority(pool, doc, out, err);
}

/* Whether the application has already decided what the proposal's field `key` would. */
static bool is_decided(const struct request *request, const char *key)
{
    if (strcmp(key, "code") == 0)
        return request->code.data || request->command.count > 0;
    if (strcmp(key, "entrypoint") == 0)
        return request->code.data || request->command.count > 0 || request->entrypoint;
    if (strcmp(key, "args") == 0)
        return request->args.count > 0;
    return strcmp(key, "stdin") == 0 && request->standard_input.data;
}

static bool read_proposal(struct pool *pool, struct node node, struct request *out,
                          struct error *err)
{
    static const char *const fields[] = {"code", "files", "entrypoint", "args", "stdin"};
    struct bytes text = {json_string_value(node.value), json_string_length(node.value)};
    if (text.data) { /* as some model APIs deliver a tool call's arguments */
        node.value = doc_keep(pool, stream_parse_one(text, err));
        if (!node.value)
            return fail_in_node(&node, err);
    }
    if (!read_map(&node, SIZE_MAX, err))
        return false;

    const char *key;
    json_t *value;
    json_object_foreach (node.value, key, value) {
        if (name_index(fields, LEN(fields), key) < 0)
            return fail_at(FIELD(&node, key), err, REASON_POLICY,
                           "a proposal may hold only code, files, entrypoint, args and stdin");
        if (!json_is_null(value) && is_decided(out, key))
            return fail_at(FIELD(&node, key), err, REASON_POLICY,
                           "the request already says this, and a proposal cannot change it");
    }
    out->has_proposed_args = json_array_size(json_object_get(node.value, "args")) > 0;
    return read_program(pool, &node, FORM_REQUEST, out, err);
}

bool request_read(struct pool *pool, json_t *doc, struct request *out, struct error *err)
{
    static const char *const own_fields[] = {"code", "proposal"};
    const struct node root = {.value = doc};
    return read_envelope(&root, "request", err) && limits_check_names(&root, err) &&
           read_misnomer(FIELD(&root, "id"), "execution_id", err) &&
           request_read_fields(pool, &root, FORM_REQUEST, NAMES(own_fields), out, err) &&
           read_proposal(pool, node_get(&root, "proposal"), out, err);
}

void request_put_fields(json_t *doc, const struct request *request)
{
    identity_put(doc, &request->identity);
    put_pairs(doc, "labels", &request->identity.labels);
    put_text(doc, "language", request->language);
    put_text(doc, "entrypoint", request->entrypoint);
    put_strings(doc, "command", &request->command);
    put_strings(doc, "args", &request->args);
    manifest_put(doc, "files", &request->files);
    manifest_put(doc, "inputs", &request->inputs);
    put_content(doc, "stdin", request->standard_input);
    put_pairs(doc, "env", &request->env);
    limits_put(doc, &request->limits);
    put_strings(doc, "capabilities", &request->capabilities);
    put_text(doc, "network", network_names[request->network]);
    put_text(doc, "filesystem", filesystem_names[request->filesystem]);
    put_text(doc, "packages", packages_names[request->packages]);
    if (request->install.count > 0)
        put_strings(doc, "install", &request->install);
    artifact_rules_put(doc, &request->artifacts);
    put_text(doc, "effect", effect_names[request->effect]);
    put_text(doc, "risk", risk_names[request->risk]);
    put_strings(doc, "waive", &request->waive);
    if (request->session)
        put_text(doc, "session", request->session);
    put_placement(doc, request);
}

static void drop_seals(const json_t *files)
{
    for (size_t i = 0; i < json_array_size(files); i++) {
        json_object_del(json_array_get(files, i), "size");
        json_object_del(json_array_get(files, i), "sha256");
    }
}

json_t *request_document(const struct request *request)
{
    json_t *doc = doc_new("request");
    request_put_fields(doc, request);
    drop_seals(json_object_get(doc, "files"));
    drop_seals(json_object_get(doc, "inputs"));
    if (!request->standard_input.data)
        json_object_del(doc, "stdin");

    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(doc, next, key, value)
    {
        if (json_is_null(value) || (json_is_array(value) && json_array_size(value) == 0))
            json_object_del(doc, key);
    }
    return doc;
}
