/* --result FILE: each result once more, as JSON. */
#pragma once

#include "core/json/json.h"

/* Opened before anything runs, so that a bad path loses nothing. */
MUST_USE bool result_file_open(struct pool *pool, const char *path, int *fd, struct error *err);
/* Does nothing with -1. Says so if it fails. */
MUST_USE bool result_file_add(int fd, const json_t *result);
