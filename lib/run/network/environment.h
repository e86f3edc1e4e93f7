/* How the runner's own environment says that the network is reached, for egress.use_environment. */
#pragma once

#include "helper/egress/protocol.h"

struct egress_environment egress_environment_read(void);
