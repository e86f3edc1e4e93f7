#include "run/job/scan.h"

#include <string.h>

#include "core/os/fd.h"

struct staging job_staging(const struct job *job, const struct state *state)
{
    const struct contract *contract = job->contract;
    const struct run_key key =
        run_key_of(contract->request.identity.tenant_id, contract->digest + strlen(DIGEST_PREFIX));
    return (struct staging){state, pool_strdup(job->pool, key.text), -1};
}

bool audit_scan(const struct job *job, const struct scan *scan, struct error *err)
{
    if (scan->files.count == 0)
        return true;
    json_auto_t *record = result_record_head(job->result, "scan");
    scan_put(record, scan);
    return job_audit(job, &record, 1, err);
}

static bool scan_files(const struct job *job, enum scanned what, const struct files *files,
                       struct error *err)
{
    const struct scanner *scanner = &job->policy->artifacts.scanner;
    if (!scanner->scans[what])
        return true;
    AUTO_STAGING struct staging staging = job_staging(job, job->record->state);
    struct scan scan = {what};
    for (size_t i = 0; i < files->count; i++) {
        const struct bytes content = files->items[i].content;
        if (content.len == 0)
            continue;
        AUTO_FD int fd = staged_file_create(&staging, i);
        if (fd < 0 || !fd_write_all(fd, content.data, content.len))
            return fail_errno(err, REASON_STATE,
                              "cannot write the %s to the state directory, to scan them",
                              scanned_names[what]);
        POOL_PUSH(job->pool, &scan.files, (struct scan_item){i});
    }
    scan_run(job->pool, scanner, &staging, &scan);
    if (!audit_scan(job, &scan, err))
        return false;
    for (size_t i = 0; i < scan.files.count; i++)
        if (scan.files.items[i].outcome == SCAN_FOUND)
            return fail(err, REASON_SCAN, "%s: the scanner found %s in %.500s", scanned_names[what],
                        scan.files.items[i].finding, files->items[scan.files.items[i].number].path);
    return scan.failure.reason == REASON_NONE ||
           fail(err, scan.failure.reason, "the %s are held: %.900s", scanned_names[what],
                scan.failure.message);
}

bool scan_inputs(const struct job *job, struct error *err)
{
    return scan_files(job, SCANNED_INPUTS, &job->request.inputs, err);
}

bool scan_packages(const struct job *job, const struct files *files, struct error *err)
{
    return scan_files(job, SCANNED_PACKAGES, files, err);
}
