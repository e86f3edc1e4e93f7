#include "run/job/workdir.h"

const struct data_mount *workdir_grant(const struct authority *authority)
{
    for (size_t i = 0; i < authority->grants.count; i++) {
        const struct capability *grant = &authority->grants.items[i];
        if (grant->kind == CAPABILITY_DATA && grant->data.is_workdir)
            return &grant->data;
    }
    return NULL;
}
