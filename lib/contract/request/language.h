#pragma once

#include "contract/request/request.h"
