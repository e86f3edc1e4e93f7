/* The name of the running tool, for records and messages. */
#pragma once

/* Before any thread starts. */
void tool_set_name(const char *name);
const char *tool_name(void);
