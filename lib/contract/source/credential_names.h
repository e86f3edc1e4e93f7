/* Where a directory holds credentials, in the syntax of gitignore(5). */
#pragma once

extern const char credential_names[];
/* These are also the names of data and of test fixtures, so git has a say. */
extern const char likely_credential_names[];
/* They keep remotes with their tokens, and all that was ever committed. */
extern const char version_control_names[];
