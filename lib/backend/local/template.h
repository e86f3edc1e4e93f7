/* Private to this directory: a sandbox that is a template, and the making of others from it. */
#pragma once

#include "backend/local/sandbox.h"

/* The back end's `create` and `advance` for a template, and its `check_template` and `retire`. */
MUST_USE bool template_create(struct local_sandbox *template, struct error *err);
MUST_USE bool template_advance(struct local_sandbox *template, struct observation *out,
                               struct error *err);
MUST_USE bool template_check(const struct sandbox *base, struct error *err);
void template_retire(struct sandbox *base);

/* launch.c: the back end's `classify`, and jail_create for a sandbox that has a template. */
void launch_classify(struct sandbox *base);
MUST_USE bool launch_from_template(struct local_sandbox *sandbox, struct error *err);
/* Whether that beats a jail from the host, for a job that is waiting. */
bool launch_is_quicker(const struct local_sandbox *sandbox);
/* For a sandbox that is past its deadline. Always false, and its template is then of no more use.
 */
bool launch_give_up(struct local_sandbox *sandbox, struct error *err);
