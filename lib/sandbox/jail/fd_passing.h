/* Has moved. */
#pragma once

#include "core/os/packet.h"
