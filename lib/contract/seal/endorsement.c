#include "contract/seal/endorsement.h"

#include <string.h>

#include "core/base/base64.h"
#include "core/base/clock.h"
#include "core/json/node.h"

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

static void add_message(struct buf *out, const json_t *contract, enum endorser_role role,
                        const struct endorsement *endorsement)
{
    buf_printf(out, "%s\n%s\n", roles[role].domain, doc_text(contract, "digest"));
    if (role == ROLE_APPROVER)
        buf_printf(out, "%s\n%s\n", endorsement->state_id, endorsement->approved_at);
}

static bool endorse(json_t *contract, enum endorser_role role, const struct private_key *key,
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

bool endorse_as_issuer(json_t *contract, const struct private_key *key, struct error *err)
{
    return endorse(contract, ROLE_ISSUER, key, &(struct endorsement){0}, err);
}

bool endorse_as_approver(json_t *contract, const struct private_key *key, const char *state_id,
                         struct endorsement *out, struct error *err)
{
    if (json_array_size(json_object_get(contract, "approvals")) >= ENDORSEMENTS_MAX)
        return fail(err, REASON_APPROVAL, "approvals: a contract holds at most %d",
                    ENDORSEMENTS_MAX);
    const struct timestamp now = timestamp_format(unix_ms());
    struct endorsement approval = {.state_id = state_id, .approved_at = now.text};
    if (!endorse(contract, ROLE_APPROVER, key, &approval, err))
        return false;
    put_text(approval.entry, "for", state_id);
    put_text(approval.entry, "approved_at", now.text);
    approval.approved_at = doc_text(approval.entry, "approved_at");
    *out = approval;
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

static bool read_entry(const json_t *contract, const struct node *node, enum endorser_role role,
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

bool endorsements_read(struct pool *pool, json_t *contract, enum endorser_role role,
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

const struct endorsement *endorsements_find(const struct endorsements *list,
                                            const struct public_key *key)
{
    for (size_t i = 0; i < list->count; i++)
        if (public_key_equals(&list->items[i].key, key))
            return &list->items[i];
    return NULL;
}
