/* What a command line shares with the policy's `mirror`. */
#pragma once

#include "core/base/error.h"

MUST_USE bool mirror_check_url(const char *url, struct error *err);
