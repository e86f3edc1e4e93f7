/* Holds a patch to the policy's rules on artifacts and on data loss, file by file. */
#pragma once

#include "run/changes/change_set.h"
#include "run/job/job.h"

struct judgement {
    struct pairs quarantined; /* each path, with the cause */
    struct pairs suspect;     /* the same, for those that are released all the same */
    bool has_masked;
};

/* `is_workdir`: the operator ran the program on a directory of their own, so what merely looks like
 * a secret is only named. The job's artifacts must have been delivered. */
struct judgement changes_judge(const struct job *job, struct change_set *set, bool is_workdir);
/* With the run's credentials masked, and all that looks like a secret. */
const char *changes_mask_text(const struct job *job, const char *text);
