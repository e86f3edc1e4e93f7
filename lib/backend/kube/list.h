/* kube_list, for a thread that may be told to stop. */
#pragma once

#include "backend/kube/resource.h"
#include "backend/kube/wait.h"

/* `selection` is from kube_add_selection. */
json_t *kube_list_at(struct kube *kube, const struct wait_limit *wait, const char *selection,
                     struct error *err);
