/* Where a sandbox has what Python and Node load as they start. */
#pragma once

#include "sandbox/jail/jail.h"

#define HOOKS_DIRECTORY ".sbx"
#define HOOKS_PATH JAIL_HOME "/" HOOKS_DIRECTORY
