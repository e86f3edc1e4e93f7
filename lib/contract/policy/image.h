#pragma once

#include "contract/policy/policy.h"
