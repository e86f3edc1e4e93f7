#include "contract/seal/gate.h"

#include <string.h>

bool gate_open(struct gate *gate, json_t *doc, struct error *err)
{
    return endorsements_read(gate->pool, doc, ROLE_ISSUER, &gate->signatures, err) &&
           endorsements_read(gate->pool, doc, ROLE_APPROVER, &gate->approvals, err);
}

bool gate_needs_approval(const struct gate *gate)
{
    return gate->contract->request.risk == RISK_CRITICAL;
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
    if (gate->trust->approvers.count == 0 || !gate->issuer)
        return fail(err, REASON_APPROVAL,
                    "a critical contract never runs without an approval, and the policy has no "
                    "trust.approvers to give one");
    struct error why;
    error_set(&why, REASON_APPROVAL,
              "a critical contract never runs without an approval; pass it through sbx-approve "
              "--for %s",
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
