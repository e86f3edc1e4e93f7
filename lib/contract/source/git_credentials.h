/* Takes the credentials out of git's own files. Each function only removes bytes, so a text that
 * keeps its length had none. */
#pragma once

#include "core/base/buf.h"

/* The user and password of each URL. An ssh URL's user alone is no secret, and is needed. */
void remove_url_credentials(struct bytes text, struct buf *out);
bool has_url_credentials(struct bytes text);

/* The same, and each setting or comment that holds a header, a password or a token. */
void git_config_remove_credentials(struct bytes text, struct buf *out);
