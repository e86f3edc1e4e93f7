/* The record of what one run stored: provenance/EXPIRY-KEY.json in the state directory. It is there
 * before any file is, and sbx-reap removes nothing else than it lists. See sbx-artifacts(7). */
#pragma once

#include "contract/result/result.h"
#include "state/state.h"

#define EXPORTS_DIR "artifacts"
#define PROVENANCE_DIR "provenance"
#define QUARANTINE_DIR "quarantine"
#define STAGED_PROVENANCE "provenance.json" /* its other name, among the run's staged files */

enum { PROVENANCE_VERSION = 1 };

struct provenance {
    const char *execution_id;
    const char *tenant_id;
    const char *root;        /* absolute. This and the next two are NULL if nothing was exported. */
    const char *dir;         /* in root/tenant */
    const char *staging_dir; /* beside that, until it takes its place */
    int64_t stored_at_ms;    /* each exported file has it as its time of change */
    int64_t expires_at_ms;
    struct artifact_list exported; /* only as read, with each one's path, size and hash */
};

/* Whether `root` is the state directory's own. Files anywhere else are the user's, and stay. */
bool is_exports_dir(const struct state *state, const char *root);

/* Whose work an artifact is, beyond what every record says. */
void provenance_put_origin(json_t *doc, const struct result *result);
json_t *provenance_document(const struct provenance *provenance, const struct result *result);
/* Fails with errno ENOENT if there is no such file, and else with another. */
MUST_USE bool provenance_read(struct pool *pool, int dir, const char *name, struct provenance *out,
                              struct error *err);
