/* The waiver "all". */
#pragma once

#include "core/base/error.h"
#include "core/base/list.h"

/* Puts every class in its place, so that a contract spells out what it waives. Fails on a name that
 * is no class. */
MUST_USE bool waivers_expand(struct pool *pool, struct strings *waive, struct error *err);
