/* sbx-pod --dry-run: the objects of a run, in place of the run. */
#pragma once

#include "exec/runner.h"
#include "pod/spec.h"

/* Answers each contract with a Kubernetes List, and returns the exit code. */
int preview_run(struct cli *cli, struct runner *runner, const struct pod_terms *terms);
