/* Media types, and the families that a contract may name in their place. */
#pragma once

#include "core/base/error.h"
#include "core/base/list.h"

enum { MEDIA_TYPE_MAX = 127 };

#define MEDIA_PARQUET "application/vnd.apache.parquet"
#define MEDIA_ARROW "application/vnd.apache.arrow.file"
#define MEDIA_NPY "application/x-npy"
#define MEDIA_SQLITE "application/vnd.sqlite3"
#define MEDIA_SQLITE_WAL "application/x-sqlite3-wal"

bool is_media_type(const char *text);

bool media_is_text(const char *media_type);
/* One stream that was made smaller, such as gzip's. */
bool media_is_compressed(const char *media_type);
/* That, or a bundle of files. */
bool media_is_archive(const char *media_type);

/* `types` as in a contract: families, media types, and those with a * for their subtype. */
bool media_is_among(const char *media_type, const struct strings *types);
MUST_USE bool media_check_types(const struct strings *types, struct error *err);
