/* A request to and from JSON. */
#include "contract/request/request.h"

#include <string.h>

#include "core/json/stream.h"

static const char *const network_names[NETWORK_END] = {NULL, "deny", "capabilities"};
static const char *const filesystem_names[FILESYSTEM_END] = {NULL, "workspace-readwrite-only"};
static const char *const packages_names[PACKAGES_END] = {NULL, "none", "approved-mirror-only"};
const struct range gpus_range = {UNIT_COUNT, 1, 1024};

static bool read_identity(struct pool *pool, const struct node *doc, struct identity *out,
                          struct error *err)
{
    /* No early exit, so that one bad field does not lose the others. */
    bool ok = read_pairs(FIELD(doc, "labels"), pool, &out->labels, err);
    ok &= read_text(FIELD(doc, "traceparent"), &out->traceparent, err);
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
    if (identity->traceparent) /* so that a contract without one keeps its digest */
        put_text(doc, "traceparent", identity->traceparent);
}

const char *request_source_session(const struct request *request)
{
    return request->session ? request->session : request->from_session;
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
           manifest_read(pool, FIELD(node, "files"), form, &out->files, err) &&
           read_text(FIELD(node, "entrypoint"), &out->entrypoint, err) &&
           read_strings(FIELD(node, "args"), pool, &out->args, err) &&
           read_content(node, "stdin", pool, &out->standard_input, err);
}

bool request_read_fields(const struct doc_reader *reader, const struct node *doc,
                         enum request_form form, struct doc_fields own_fields, struct request *out)
{
    static const struct doc_field read_apart[] = {
        {"kind"},       {"version"},      {"execution_id"}, {"tenant_id"},
        {"subject"},    {"trace_id"},     {"traceparent"},  {"labels"},
        {"entrypoint"}, {"args"},         {"files"},        {"inputs"},
        {"stdin"},      {"stdin_base64"}, {"artifacts"},    {"lint"}};
    struct doc_field limits[LIMIT_COUNT];
    const struct doc_field placement[] = {
        {"arch", .choice = &out->arch, .choices = NAMES(arch_names)},
        {"gpus", .quantity = &out->gpus, .range = gpus_range},
    };
    const struct doc_field fields[] = {
        {.members = FIELDS(read_apart)},
        {"language", .text = &out->language},
        {"command", .list = &out->command},
        {"env", .pairs = &out->env},
        {.members = limit_fields(&out->limits, limits)},
        {"capabilities", .list = &out->capabilities},
        {"effect", .choice = &out->effect, .choices = NAMES(effect_names)},
        {"risk", .choice = &out->risk, .choices = NAMES(risk_names)},
        {"network", .choice = &out->network, .choices = NAMES(network_names)},
        {"filesystem", .choice = &out->filesystem, .choices = NAMES(filesystem_names)},
        {"packages", .choice = &out->packages, .choices = NAMES(packages_names)},
        {"install", .list = &out->install},
        {"waive", .list = &out->waive},
        {"session", .text = &out->session},
        {"live", .flag = &out->is_live},
        {"from_session", .text = &out->from_session},
        {"truncate_output", .flag = &out->truncates_output},
        {"placement", .members = FIELDS(placement)},
        {.members = own_fields},
    };
    struct pool *pool = reader->pool;
    struct error *err = reader->err;
    *out = (struct request){0};
    return read_fields(reader, doc, FIELDS(fields)) &&
           read_identity(pool, doc, &out->identity, err) &&
           read_program(pool, doc, form, out, err) &&
           manifest_read(pool, FIELD(doc, "inputs"), form, &out->inputs, err) &&
           artifact_rules_read(reader, FIELD(doc, "artifacts"), &out->artifacts);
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
    static const struct doc_field own_fields[] = {{"code"}, {"proposal"}};
    const struct node root = {.value = doc};
    return read_envelope(&root, "request", err) && limits_check_names(&root, err) &&
           read_misnomer(FIELD(&root, "id"), "execution_id", err) &&
           request_read_fields(&(struct doc_reader){pool, err}, &root, FORM_REQUEST,
                               FIELDS(own_fields), out) &&
           read_proposal(pool, node_get(&root, "proposal"), out, err);
}

void request_put_fields(json_t *doc, const struct request *request, enum request_form form)
{
    identity_put(doc, &request->identity);
    put_pairs(doc, "labels", &request->identity.labels);
    put_text(doc, "language", request->language);
    put_text(doc, "entrypoint", request->entrypoint);
    put_strings(doc, "command", &request->command);
    put_strings(doc, "args", &request->args);
    manifest_put(doc, "files", &request->files, form);
    manifest_put(doc, "inputs", &request->inputs, form);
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
    if (request->is_live)
        put(doc, "live", json_true());
    if (request->from_session)
        put_text(doc, "from_session", request->from_session);
    if (request->truncates_output)
        put(doc, "truncate_output", json_true());
    put_placement(doc, request);
}

json_t *request_document(const struct request *request)
{
    json_t *doc = doc_new("request");
    request_put_fields(doc, request, FORM_REQUEST);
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
