/* The policy's scanner, on the files that go into a run. */
#pragma once

#include "run/artifact/scanner.h"
#include "run/job/job.h"

/* Once the run is claimed. */
MUST_USE bool scan_inputs(const struct job *job, struct error *err);
/* On what was just installed. */
MUST_USE bool scan_packages(const struct job *job, const struct files *files, struct error *err);

/* Artifacts are scanned too: they wait in the same place, and their scan has the same record. */
struct staging job_staging(const struct job *job, const struct state *state);
MUST_USE bool audit_scan(const struct job *job, const struct scan *scan, struct error *err);
