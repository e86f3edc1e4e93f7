/* sbx-pod --dry-run: the objects of a run, in place of the run. */
#pragma once

#include "backend/pod/spec.h"
#include "cli/runner.h"

/* Answers each contract with a Kubernetes List, and returns the exit code. */
int preview_run(struct cli *cli, struct runner *runner, const struct pod_terms *terms);
