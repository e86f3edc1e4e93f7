/* A step's workspace: what the session holds, with the contract's own laid over it. */
#pragma once

#include "contract/result.h"

/* The request's files, and all of `kept` that is not in the way of them or of its inputs. */
struct files session_merge_files(struct pool *pool, const struct files *kept,
                                 const struct request *request);

/* Adds to `kept`. Files of two versions would mix, so that is refused. */
MUST_USE bool session_merge_packages(struct pool *pool, struct installed_list *kept,
                                     const struct installed_list *added, struct error *err);
