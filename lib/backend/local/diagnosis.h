/* Why a sandbox could not be made on this host, and what to do about it. */
#pragma once

#include "core/base/error.h"
#include "sandbox/jail/jail.h"

#define FIX_RECIPE(section) "; see " section " in sbx-host(7)"
#define FIX_CGROUPS                                                                         \
    "give sbx-run a cgroup of its own, as with systemd-run --user --scope -p Delegate=yes " \
    "sbx-run, or name one with --cgroup" FIX_RECIPE("CGROUPS")

/* Returns false, as `fail` does. */
bool failure_explain(const struct jail_report *failure, struct error *err);
