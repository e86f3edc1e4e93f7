/* The variables and files that lead unmodified HTTP clients to the proxy, and make them trust it.
 */
#pragma once

#include "exec/backend.h"

void provide_for_clients(struct job *job, const char *ca_certificate);
