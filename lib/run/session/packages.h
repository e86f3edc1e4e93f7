/* The packages of a session, as its steps install more. */
#pragma once

#include "contract/result/result.h"

/* Adds to `kept`. Files of two versions would mix, so that is refused. */
MUST_USE bool session_merge_packages(struct pool *pool, struct installed_list *kept,
                                     const struct installed_list *added, struct error *err);
