#include "contract/seal/gate.h"

#include <string.h>

#include "core/base/base64.h"
#include "core/base/clock.h"

enum role { ROLE_ISSUER, ROLE_APPROVER };
enum { ENDORSEMENTS_MAX = 16 };

/* The domains differ, so that no signature can serve as an approval, nor the reverse. */
static const struct {
    const char *field;
    const char *domain;
    enum reason reason;
    size_t field_count; /* of entry_fields */
} roles[] = {
    [ROLE_ISSUER] = {"signatures", "sbx-signature-v1", REASON_SIGNATURE, 2},
    [ROLE_APPROVER] = {"approvals", "sbx-approval-v1", REASON_APPROVAL, 4},
};

static const char *const entry_fields[] = {"key", "signature", "for", "approved_at"};

static void add_message(struct buf *out, const json_t *contract, enum role role,
                        const struct endorsement *endorsement)
{
    buf_printf(out, "%s\n%s\n", roles[role].domain, doc_text(contract, "digest"));
    if (role == ROLE_APPROVER)
        buf_printf(out, "%s\n%s\n", endorsement->state_id, endorsement->approved_at);
}

static bool endorse(json_t *contract, enum role role, const struct private_key *key,
                    struct endorsement *endorsement, struct error *err)
{
    AUTO_BUF struct buf message = {0};
    struct signature signature;
    add_message(&message, contract, role, endorsement);
    if (!ed25519_sign(key, buf_bytes(&message), &signature, err))
        return false;
    json_t *list = json_object_get(contract, roles[role].field);
    if (!json_is_array(list))
        list = put_array(contract, roles[role].field);
    endorsement->key = key->public_key;
    endorsement->entry = append_object(list);
    put_base64(endorsement->entry, "key",
               (struct bytes){(const char *)key->public_key.bytes, ED25519_KEY_BYTES});
    put_base64(endorsement->entry, "signature",
               (struct bytes){(const char *)signature.bytes, ED25519_SIGNATURE_BYTES});
    return true;
}

bool gate_sign(json_t *contract, const struct private_key *key, struct error *err)
{
    return endorse(contract, ROLE_ISSUER, key, &(struct endorsement){0}, err);
}

bool gate_approve(struct gate *gate, json_t *contract, const struct private_key *key,
                  struct error *err)
{
    if (gate->approvals.count >= ENDORSEMENTS_MAX)
        return fail(err, REASON_APPROVAL, "approvals: a contract holds at most %d",
                    ENDORSEMENTS_MAX);
    struct endorsement *approval = pool_alloc(gate->pool, 1, sizeof *approval);
    approval->state_id = gate->state_id;
    approval->approved_at = pool_strdup(gate->pool, timestamp_format(unix_ms()).text);
    if (!endorse(contract, ROLE_APPROVER, key, approval, err))
        return false;
    put_text(approval->entry, "for", approval->state_id);
    put_text(approval->entry, "approved_at", approval->approved_at);
    gate->approval = approval;
    return true;
}

static bool read_binary(const struct node *node, uint8_t *out, size_t len, struct error *err)
{
    const char *text = "";
    AUTO_BUF struct buf decoded = {0};
    if (!read_text(node, &text, err))
        return false;
    if (!base64_decode(bytes_of(text), &decoded) || decoded.len != len)
        return fail_at(node, err, REASON_BAD_INPUT, "expected %zu bytes in base64", len);
    memcpy(out, decoded.data, len);
    return true;
}

static bool read_entry(const json_t *contract, const struct node *node, enum role role,
                       struct endorsement *out, struct error *err)
{
    const struct names fields = {entry_fields, roles[role].field_count};
    if (!read_required(node, err) || !read_object(node, fields, err))
        return false;
    for (size_t i = 0; i < fields.count; i++)
        if (!read_required(FIELD(node, fields.items[i]), err))
            return false;

    struct signature signature;
    int64_t approved_ms; /* a time holds no line break, so the message has one reading */
    *out = (struct endorsement){node->value, .approved_at = doc_text(node->value, "approved_at")};
    if (!read_binary(FIELD(node, "key"), out->key.bytes, ED25519_KEY_BYTES, err) ||
        !read_binary(FIELD(node, "signature"), signature.bytes, ED25519_SIGNATURE_BYTES, err) ||
        !read_text(FIELD(node, "for"), &out->state_id, err) ||
        !read_time(FIELD(node, "approved_at"), &approved_ms, err))
        return false;
    AUTO_BUF struct buf message = {0};
    add_message(&message, contract, role, out);
    return ed25519_verify(&out->key, buf_bytes(&message), &signature, err) ||
           fail_in_node(node, err);
}

/* One bad entry fails them all. */
static bool endorsements_read(struct pool *pool, json_t *contract, enum role role,
                              struct endorsements *out, struct error *err)
{
    const struct node root = {.value = contract};
    const struct node list = node_get(&root, roles[role].field);
    *out = (struct endorsements){0};
    bool ok = read_array(&list, ENDORSEMENTS_MAX, err);
    for (size_t i = 0; ok && i < json_array_size(list.value); i++) {
        const struct node item = node_at(&list, i);
        struct endorsement endorsement;
        ok = read_entry(contract, &item, role, &endorsement, err);
        if (ok)
            POOL_PUSH(pool, out, endorsement);
    }
    if (!ok && err->reason != REASON_RUNTIME_MISSING)
        err->reason = roles[role].reason;
    return ok;
}

static const struct endorsement *endorsements_find(const struct endorsements *list,
                                                   const struct public_key *key)
{
    for (size_t i = 0; i < list->count; i++)
        if (public_key_equals(&list->items[i].key, key))
            return &list->items[i];
    return NULL;
}

bool gate_open(struct gate *gate, json_t *doc, struct error *err)
{
    return endorsements_read(gate->pool, doc, ROLE_ISSUER, &gate->signatures, err) &&
           endorsements_read(gate->pool, doc, ROLE_APPROVER, &gate->approvals, err);
}

bool gate_needs_approval(const struct gate *gate)
{
    return gate->contract->needs_approval;
}

/* A key that cannot be read is not trusted. The others still are. */
static bool refuse_key(enum reason reason, const char *why, const struct error *unreadable,
                       struct error *err)
{
    return fail(err, reason, "%s%s%.700s", why, *unreadable->message ? ", and " : "",
                unreadable->message);
}

bool gate_check_issuer(struct gate *gate, struct error *err)
{
    const struct strings *paths = &gate->trust->issuers;
    if (!gate->trust->lists_issuers)
        return true;
    if (gate->signatures.count == 0)
        return fail(err, REASON_SIGNATURE,
                    "the policy's trust.issuers asks for a signature; seal the contract with "
                    "sbx-contract --sign");
    struct error unreadable = {0};
    for (size_t i = 0; i < paths->count; i++) {
        struct public_key key;
        if (!public_key_load(paths->items[i], &key, &unreadable))
            continue;
        gate->issuer = endorsements_find(&gate->signatures, &key);
        gate->issuer_path = paths->items[i];
        if (gate->issuer)
            return true;
    }
    return refuse_key(REASON_SIGNATURE, "no key of the policy's trust.issuers signed this contract",
                      &unreadable, err);
}

bool gate_check_approver(struct gate *gate, const struct public_key *key, struct error *err)
{
    const struct pairs *approvers = &gate->trust->approvers;
    if (endorsements_find(&gate->signatures, key))
        return fail(err, REASON_APPROVAL,
                    "the key that issued a contract cannot approve it; ask someone else");
    struct error unreadable = {0};
    for (size_t i = 0; i < approvers->count; i++) {
        struct public_key known;
        if (public_key_load(approvers->items[i].value, &known, &unreadable) &&
            public_key_equals(&known, key)) {
            gate->approver = approvers->items[i].name;
            return true;
        }
    }
    /* An approver's own machine need not have the runner's policy. A runner gets here only with
     * issuers. */
    return !gate->trust->lists_issuers ||
           refuse_key(REASON_APPROVAL, "the approver's key is not in the policy's trust.approvers",
                      &unreadable, err);
}

static bool check_dir(const struct gate *gate, const struct endorsement *approval,
                      struct error *err)
{
    return strcmp(approval->state_id, gate->state_id) == 0 ||
           fail(err, REASON_APPROVAL,
                "the approval is for the state directory %.64s; to run here it needs sbx-approve "
                "--for %s",
                approval->state_id, gate->state_id);
}

static bool check_approval(struct gate *gate, struct error *err)
{
    const enum risk risk = gate->contract->request.risk;
    const char *rule =
        risk == RISK_CRITICAL
            ? "a critical contract never runs without an approval"
            : pool_printf(gate->pool, "risk.%s.approval: this contract needs an approval",
                          risk_names[risk]);
    if (gate->trust->approvers.count == 0 || !gate->issuer)
        return fail(err, REASON_APPROVAL, "%s, and the policy has no trust.approvers to give one",
                    rule);
    struct error why;
    error_set(&why, REASON_APPROVAL, "%s; pass it through sbx-approve --for %s", rule,
              gate->state_id);
    for (size_t i = 0; i < gate->approvals.count; i++) {
        const struct endorsement *approval = &gate->approvals.items[i];
        if (gate_check_approver(gate, &approval->key, &why) && check_dir(gate, approval, &why)) {
            gate->approval = approval;
            return true;
        }
    }
    *err = why;
    return false;
}

bool gate_check(struct gate *gate, struct error *err)
{
    return gate_check_issuer(gate, err) &&
           (!gate_needs_approval(gate) || check_approval(gate, err)) &&
           contract_check_expiry(gate->contract, err);
}

void gate_put(json_t *record, const struct gate *gate)
{
    if (gate->issuer)
        put(record, "issuer", json_copy(gate->issuer->entry));
    if (gate->approval) {
        json_t *approval = json_copy(gate->approval->entry);
        put_text(approval, "approver", gate->approver);
        put(record, "approval", approval);
    }
}
