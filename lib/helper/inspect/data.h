/* Files of tables and arrays. Their values lie end to end with nothing between them, and are often
 * compressed in pieces, so the plain pass over a file would miss the secrets in them. */
#pragma once

#include "helper/inspect/examine.h"

/* The media type by the file's first bytes, or NULL if it is no such file. */
const char *data_media_type(const struct inspected_file *file);
/* Whether its text has two or four bytes to a character. */
bool data_has_wide_text(const struct inspected_file *file);

/* Appends that part of the file. False if the file has no such part, or it is too large. */
MUST_USE bool data_read(const struct inspected_file *file, int64_t offset, int64_t len,
                        struct buf *out);
/* Appends the footer of a file that ends in that, its length in four bytes, and a mark. */
MUST_USE bool data_read_footer(const struct inspected_file *file, int64_t mark_len,
                               struct buf *out);
/* A little-endian number, or 0 if it does not lie in `data`. */
uint64_t data_number(struct bytes data, uint64_t at, size_t size);

/* Each unpacks one piece into the watch. False if it is damaged, or a bomb. */
MUST_USE bool watch_snappy(struct secret_watch *watch, struct bytes piece);
/* Of gzip, Zstandard or LZ4. */
MUST_USE bool watch_frame(struct secret_watch *watch, struct bytes piece);

/* Each gives the watch all that is compressed in the file. False if some of it stays unseen. */
MUST_USE bool parquet_search(struct secret_watch *watch);
MUST_USE bool arrow_search(struct secret_watch *watch);
