/* The proxy holds credentials and reads what hostile code sends, so it keeps only what its job
 * needs: its sockets, threads, and the files for names, authorities and libraries. */
#pragma once

#include "helper/common/lockdown.h"

MUST_USE bool egress_lock_down(struct error *err);
