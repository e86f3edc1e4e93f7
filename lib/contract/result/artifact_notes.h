#pragma once

#include "contract/result/render.h"
