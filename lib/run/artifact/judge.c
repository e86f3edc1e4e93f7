/* What sbx-inspect and the scanner say of each staged file, and what the contract and the policy
 * make of that. A file stays in quarantine unless both have answered for it. */
#include <errno.h>
#include <string.h>

#include "core/os/fd.h"
#include "run/artifact/batch.h"
#include "run/artifact/inspector.h"

static const char *describe_hazard(const struct batch *batch, enum hazard hazard,
                                   const char *finding)
{
    finding = batch_masked(batch, finding);
    if (hazard == HAZARD_BOMB)
        return pool_printf(batch->pool,
                           "%s; see the policy's artifacts.max_expanded_bytes and "
                           "max_expansion_ratio",
                           finding);
    return pool_printf(batch->pool, "%s; to export it, add %s to the policy's artifacts.accept",
                       finding, hazard_names[hazard]);
}

static const char *describe_type(const struct batch *batch, const char *type)
{
    const struct artifact_bounds *ceilings = &batch->policy->artifacts.ceilings;
    const bool is_allowed = !ceilings->has_types || media_is_among(type, &ceilings->types);
    return pool_printf(batch->pool, "it is %s; to export it, add --artifact-type +%s%s", type, type,
                       is_allowed ? ""
                                  : ", and that type to the policy's artifacts.ceilings.types");
}

static void settle(const struct batch *batch, struct artifact *artifact,
                   const struct file_verdict *verdict)
{
    const char *findings[HAZARD_COUNT];
    for (size_t i = 0; i < HAZARD_COUNT; i++)
        findings[i] = verdict->findings[i];
    if (artifact->had_credential)
        findings[HAZARD_SECRET] = "it held one of the run's credentials, which is masked";
    enum hazard hazard = 0;
    while (hazard < HAZARD_COUNT &&
           (!*findings[hazard] || batch->policy->artifacts.accepts[hazard]))
        hazard++;

    artifact->media_type = pool_strdup(batch->pool, verdict->media_type);
    const char *danger =
        hazard < HAZARD_COUNT ? describe_hazard(batch, hazard, findings[hazard]) : NULL;
    /* Of a disguise, the type is the lesser news. */
    if (hazard != HAZARD_MISLEADING && !media_is_among(artifact->media_type, &batch->types)) {
        artifact->fate = FATE_TYPE;
        artifact->detail =
            pool_printf(batch->pool, "%s%s%s", describe_type(batch, artifact->media_type),
                        danger ? "; also, " : "", danger ? danger : "");
    } else {
        artifact->fate = danger ? FATE_HAZARD + hazard : FATE_EXPORTED;
        artifact->detail = danger;
    }
}

static void inspect_all(struct batch *batch)
{
    struct artifact_list *list = &batch->result->artifacts;
    AUTO_INSPECTOR struct inspector inspector = inspector_new(batch->policy, &batch->delivered);
    for (size_t i = 0; i < list->count; i++) {
        struct artifact *artifact = &list->items[i];
        if (artifact->fate != FATE_UNINSPECTED)
            continue;
        struct file_verdict verdict;
        struct error err;
        AUTO_FD int fd = staged_file_open(&batch->staging, i);
        if (fd < 0)
            artifact->detail =
                pool_printf(batch->pool, "cannot open its staged copy: %s", strerror(errno));
        else if (inspector_ask(&inspector, fd, artifact->path, &verdict, &err))
            settle(batch, artifact, &verdict);
        else
            artifact->detail = pool_strdup(batch->pool, err.message);
    }
}

struct scan batch_judge(struct batch *batch)
{
    inspect_all(batch);

    const struct scanner *scanner = &batch->policy->artifacts.scanner;
    const struct artifact_list *list = &batch->result->artifacts;
    struct scan scan = {SCANNED_ARTIFACTS};
    for (size_t i = 0; scanner->scans[SCANNED_ARTIFACTS] && i < list->count; i++)
        if (artifact_status(&list->items[i]) != ARTIFACT_REFUSED && list->items[i].size > 0)
            POOL_PUSH(batch->pool, &scan.files, (struct scan_item){i});
    scan_run(batch->pool, scanner, &batch->staging, &scan);

    const char *failure = pool_strdup(batch->pool, scan.failure.message);
    for (size_t i = 0; i < scan.files.count; i++) {
        const struct scan_item *item = &scan.files.items[i];
        struct artifact *artifact = &list->items[item->number];
        if (item->outcome == SCAN_FOUND) {
            artifact->fate = FATE_SCANNER;
            artifact->detail = pool_printf(batch->pool, "the scanner found %s",
                                           batch_masked(batch, item->finding));
        } else if (item->outcome == SCAN_UNKNOWN && artifact->fate == FATE_EXPORTED) {
            artifact->fate = FATE_UNSCANNED;
            artifact->detail = failure;
        }
    }
    return scan;
}
