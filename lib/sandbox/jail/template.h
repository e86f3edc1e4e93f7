/* A template is a jail that others are made from, for less than it costs to make each from the
 * host.
 *
 *   launcher      is what the template's init executes once the root is built. It clones the init
 *                 of each new jail, which takes its mounts from that root. It is small, and has
 *                 neither the runner's memory nor its view of the host to pass on.
 *   interpreter   is the program of a Python template. It has no capabilities. An init asks it for
 *                 a fork, which enters that init's namespaces and locks itself down there.
 *
 * The user and pid namespaces of a new jail lie within the template's, since setns(2) leads only
 * inwards. So it dies with the launcher, but not with the interpreter. */
#pragma once

#include "sandbox/jail/jail.h"

/* Like jail_create, from a template that has reported JAIL_SERVING. The sources of the view are
 * paths in the template's root. Any thread may call it, and need not outlive the jail. */
MUST_USE bool jail_launch(const struct jail *template, const struct jail_spec *spec,
                          int64_t deadline_ms, struct jail *jail, struct jail_report *failure);
/* Whether the process that waits for a run in a launched jail has died. init reports that too, but
 * only when it is next scheduled. */
bool jail_has_lost_program(const struct jail *jail);
void jail_end_interpreter(const struct jail *template);

/* All of sbx-launcher. Returns once the runner has gone, or has been told why it cannot serve. */
MUST_USE bool launcher_serve(const char *runners_build_id);
