/* What a namespace's ResourceQuotas leave, for an account that cannot ask by a pod's dry run. */
#pragma once

#include "core/json/json.h"

/* Whether they would admit a copy of `pod`, which they count already. */
bool quotas_admit_another(const json_t *quotas, const json_t *pod);
