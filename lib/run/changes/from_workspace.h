/* The changes in a workspace: what it holds now, against the files of the contract. */
#pragma once

#include "run/changes/change_set.h"
#include "run/job/backend.h"

MUST_USE bool changes_from_workspace(struct sandbox *sandbox, const struct job *job,
                                     struct change_set *set, struct error *err);
