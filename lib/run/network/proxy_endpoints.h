/* Include proxy_clients.h instead. */
#pragma once

#include "run/network/proxy_clients.h"
