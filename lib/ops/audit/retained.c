#include "ops/audit/retained.h"

#include "contract/seal/contract.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/fd.h"
#include "state/retained_contract.h"

static json_t *load(struct pool *pool, const struct state *state, const char *path,
                    const char *execution_id, struct error *err)
{
    AUTO_FD int fd = state_open_to_read(state, path);
    AUTO_BUF struct buf text = {0};
    if (fd < 0 || !fd_read_all(fd, DOC_BYTES_MAX, &text)) {
        error_set_errno(err, REASON_STATE, "cannot read %s/%s", state->path, path);
        return NULL;
    }
    json_t *doc = doc_keep(pool, doc_parse(buf_bytes(&text), 1, err));
    struct contract contract;
    if (doc && contract_check_digest(doc, err) && contract_open(pool, doc, &contract, err) &&
        is_same_text(contract.request.identity.execution_id, execution_id))
        return doc;
    error_set(err, REASON_STATE, "%s/%s is damaged, or was changed after it was kept", state->path,
              path);
    return NULL;
}

json_t *retained_contract_read(struct pool *pool, const struct state *state, const char *tenant_id,
                               const char *execution_id, struct strings *others, struct error *err)
{
    struct strings paths = {0};
    if (!retained_contracts_find(pool, state, tenant_id, execution_id, &paths, err))
        return NULL;
    if (paths.count == 0) {
        error_set(err, REASON_BAD_INPUT,
                  "%s has no contract of %.256s; one is kept only for as long as the policy's "
                  "retain_contracts said when it ran",
                  state->path, execution_id);
        return NULL;
    }
    for (size_t i = 1; i < paths.count; i++)
        strings_add(pool, others, path_join(pool, state->path, paths.items[i]));
    return load(pool, state, paths.items[0], execution_id, err);
}
