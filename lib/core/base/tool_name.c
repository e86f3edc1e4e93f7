#include "core/base/tool_name.h"

static const char *own_name = "sbx";

void tool_set_name(const char *name)
{
    own_name = name;
}

const char *tool_name(void)
{
    return own_name;
}
