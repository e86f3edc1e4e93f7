/* Code that came without a file name, from -c or a `code` field, and the name that it gets. */
#pragma once

#include "contract/request/request.h"

/* main.py or its like, where no file of the user's can have that name. Otherwise the name holds a
 * hash of the code, so that no other file has it. */
const char *inline_code_name(struct pool *pool, const struct request *request,
                             const struct runtime *runtime);

/* Whether `file` has a name of the second kind, and so is sbx's own and not one to keep. In a
 * session, all inline code has. */
bool is_inline_code(const struct file *file);
