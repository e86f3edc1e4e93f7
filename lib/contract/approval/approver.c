#include "contract/approval/approver.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "contract/approval/review.h"
#include "contract/result/result.h"
#include "core/base/wrap.h"
#include "core/os/fd.h"
#include "state/audit.h"

/* Nobody is asked about a contract that no runner would take. */
static bool is_worth_asking(const struct approver *approver, const struct policy *policy,
                            struct gate *gate, struct error *err)
{
    const char *tenant_id = gate->contract->request.identity.tenant_id;
    /* An approver's own policy need not list the tenant. */
    if (policy_tenant(policy, tenant_id) && !policy_check_tenant(policy, tenant_id, err))
        return false;
    if (gate->signatures.count == 0)
        return fail(err, REASON_SIGNATURE,
                    "only a signed contract can be approved; seal it with sbx-contract --sign");
    return gate_check_issuer(gate, err) &&
           gate_check_approver(gate, &approver->key.public_key, err) &&
           contract_check_expiry(gate->contract, err);
}

struct reply {
    char text[400];
};

/* What was typed before the question appeared is no answer to it. */
static bool ask(int tty, const char *question, struct reply *reply)
{
    if (tcdrain(tty) != 0 || tcflush(tty, TCIFLUSH) != 0 ||
        !fd_write_all(tty, question, strlen(question)))
        return false;
    *reply = (struct reply){0};
    char c;
    for (size_t len = 0; TEMP_FAILURE_RETRY(read(tty, &c, 1)) == 1;) {
        if (c == '\n' || c == '\r')
            return true;
        if (len + 1 < sizeof reply->text)
            reply->text[len++] = c;
    }
    return false;
}

/* Asks at /dev/tty, and never on stdin, which whoever wrote the contract controls. */
static bool is_approved(const struct gate *gate, json_t *doc, struct error *err)
{
    AUTO_BUF struct buf review = {0};
    AUTO_BUF struct buf rows = {0};
    review_add(&review, gate, doc);
    AUTO_FD int tty = open("/dev/tty", O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (tty >= 0)
        text_add_wrapped(&rows, buf_bytes(&review), terminal_columns(tty));
    if (tty < 0 || !fd_write_all(tty, rows.data, rows.len))
        return fail(err, REASON_APPROVAL,
                    "there is no terminal to ask on (%s); a service that has decided gives --yes",
                    strerror(errno));
    for (struct reply reply; ask(tty, "Approve? Type yes or no: ", &reply);) {
        if (strcasecmp(reply.text, "yes") == 0)
            return true;
        if (strcasecmp(reply.text, "no") != 0 && strcasecmp(reply.text, "n") != 0)
            continue;
        const bool has_reason = ask(tty, "Why not? ", &reply) && *reply.text;
        return fail(err, REASON_APPROVAL, "the approver said no: %s",
                    has_reason ? reply.text : "no reason was given");
    }
    return fail(err, REASON_APPROVAL, "the terminal gave no answer");
}

/* No record, no approval. */
static bool approve(const struct approver *approver, struct gate *gate, json_t *doc,
                    struct result *result)
{
    if (!gate_approve(gate, doc, &approver->key, &result->ending))
        return false;
    json_auto_t *record = result_record_head(result, "approval");
    gate_put(record, gate);
    policy_stamp_put(record, "policy", &result->policy);
    put(record, "asked", json_boolean(!approver->has_decided));
    return audit_append(&approver->state, &record, 1, AUDIT_SYNCED, &result->ending);
}

/* The result names the policy that decides. */
static const struct policy *take_policy(const struct approver *approver, struct gate *gate,
                                        struct result *result)
{
    const struct policy *policy = policy_for_tenant(policy_watch_get(approver->watch, gate->pool),
                                                    gate->contract->request.identity.tenant_id);
    gate->trust = &policy->trust;
    result->policy = policy->stamp;
    return policy;
}

/* contract_open hashes the files again, so what is shown is what the digest covers. */
static bool pass(const struct approver *approver, struct gate *gate, json_t *doc,
                 struct result *result)
{
    struct error *err = &result->ending;
    struct contract *contract = pool_alloc(gate->pool, 1, sizeof *contract);
    if (!contract_check_digest(doc, err))
        return false;
    result->contract_digest = doc_text(doc, "digest");
    if (!contract_open(gate->pool, doc, contract, err))
        return false;
    result_identify(result, contract);
    gate->contract = contract;
    const struct policy *policy = take_policy(approver, gate, result);
    contract->needs_approval |= policy->levels[contract->request.risk].needs_approval;
    if (!gate_needs_approval(gate))
        return true;
    if (!gate_open(gate, doc, err) || !is_worth_asking(approver, policy, gate, err))
        return false;
    /* A person may take long, and the policy may change meanwhile. */
    if (!approver->has_decided &&
        !(is_approved(gate, doc, err) &&
          is_worth_asking(approver, take_policy(approver, gate, result), gate, err)))
        return false;
    return approve(approver, gate, doc, result);
}

static struct approval_decision refuse(const struct approver *approver, const struct gate *gate,
                                       const struct result *result)
{
    const enum status status = result_status(result);
    struct approval_decision decision = {doc_keep(gate->pool, result_document(result)),
                                         status_exit_code(status, result->ending.reason)};
    json_auto_t *record = result_record(result, status == STATUS_REJECTED ? "refusal" : "end");
    put_text(record, "approver", gate->approver);
    if (!audit_append(&approver->state, &record, 1, AUDIT_SYNCED, &decision.aside))
        error_prefix(&decision.aside, "the refusal is not in the audit log");
    return decision;
}

struct approval_decision approver_answer(const struct approver *approver, struct pool *pool,
                                         const struct source_item *item)
{
    json_t *doc = doc_keep(pool, item->doc);
    struct approval_decision unchanged = {doc};
    struct gate gate = {pool, .state_id = approver->state_id};
    struct result result =
        result_new(identity_salvage(pool, doc ? doc : salvage_document(pool, &item->salvage)));
    result.policy = policy_watch_get(approver->watch, pool)->stamp;
    if (!doc)
        result.ending = item->err;
    else if (doc_is(doc, "result") ? result_exit_code(doc, &unchanged.exit_code, &result.ending)
                                   : pass(approver, &gate, doc, &result))
        return unchanged;
    else if (result.ending.reason == REASON_BAD_INPUT)
        error_prefix(&result.ending, "%s", item->place);
    return refuse(approver, &gate, &result);
}
