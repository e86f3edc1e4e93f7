/* What sbx-inspect and the scanner say of each draft, and what the contract and the policy make of
 * that. A file stays in quarantine unless both have answered for it. */
#include <errno.h>
#include <string.h>

#include "artifact/batch.h"
#include "artifact/inspector.h"
#include "base/fd.h"

static void settle(const struct batch *batch, struct artifact *artifact,
                   const struct verdict *verdict)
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
    /* A disguise is worth keeping as evidence. A file that is only unwanted is not. */
    if (hazard != HAZARD_MISLEADING && !media_is_among(artifact->media_type, &batch->types)) {
        artifact->fate = FATE_TYPE;
        artifact->detail = pool_printf(
            batch->pool,
            "it is %s; to export it, add that to the request's artifacts.types (--artifact-type)",
            artifact->media_type);
    } else if (hazard < HAZARD_COUNT) {
        artifact->fate = FATE_HAZARD + hazard;
        artifact->detail = batch_masked(batch, findings[hazard]);
    } else {
        artifact->fate = FATE_EXPORTED;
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
        struct verdict verdict;
        struct error err;
        AUTO_FD int fd = draft_open(&batch->drafts, i);
        if (fd < 0)
            artifact->detail =
                pool_printf(batch->pool, "cannot open its draft: %s", strerror(errno));
        else if (inspector_ask(&inspector, fd, artifact->path, &verdict, &err))
            settle(batch, artifact, &verdict);
        else
            artifact->detail = pool_strdup(batch->pool, err.message);
    }
}

static struct scan scan_all(struct batch *batch)
{
    const struct scanner *scanner = &batch->policy->artifacts.scanner;
    const struct artifact_list *list = &batch->result->artifacts;
    struct scan scan = {SCANNED_ARTIFACTS};
    for (size_t i = 0; scanner->scans[SCANNED_ARTIFACTS] && i < list->count; i++)
        if (artifact_status(&list->items[i]) != ARTIFACT_REFUSED && list->items[i].size > 0)
            POOL_PUSH(batch->pool, &scan.files, (struct scan_item){i});
    scan_run(batch->pool, scanner, &batch->drafts, &scan);

    const char *failure = pool_strdup(batch->pool, scan.failure.message);
    for (size_t i = 0; i < scan.files.count; i++) {
        const struct scan_item *item = &scan.files.items[i];
        struct artifact *artifact = &list->items[item->draft];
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

struct scan batch_judge(struct batch *batch)
{
    inspect_all(batch);
    return scan_all(batch);
}
