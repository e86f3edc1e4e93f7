/* A sketch is a string as far as it is known, with a HOLE for each stretch that is not. What comes
 * from here is at most about SKETCH_MAX long, and a bare HOLE once the script's effort is spent. */
#pragma once

#include "contract/lint/script/script.h"

enum { SKETCH_MAX = 4096 };

bool sketch_is_whole(const char *sketch);
struct known_text sketch_known(const char *sketch);

/* Appends UTF-8. A NUL becomes a hole, since a sketch cannot hold one. */
void sketch_add_code_point(struct buf *out, uint32_t code_point);

/* `sketch`, with a hole for what goes beyond SKETCH_MAX. */
const char *sketch_bounded(struct script *script, const char *sketch);
const char *sketch_add(struct script *script, const char *first, const char *second);
/* What holds of a string that is one of the two. */
const char *sketch_either(struct script *script, const char *one, const char *other);

/* Where `path` leads from `directory`. */
const char *sketch_resolve(struct script *script, const char *dir, const char *path);
/* Where the file at `path` will be, even if that is absolute or begins with "..". */
const char *sketch_in_workspace(struct script *script, const char *path);
const char *sketch_dirname(struct script *script, const char *path);
const char *sketch_basename(struct script *script, const char *path);

/* Reports a write to `path` from the working directory `directory`. */
void sketch_write(struct script *script, struct call_site site, const char *dir, const char *path);
/* Reports a request. `method` is in either case. */
void sketch_request(struct script *script, struct call_site site, const char *url,
                    const char *method);
