/* What a sandbox sees of the host. */
#pragma once

#include "base/error.h"
#include "jail/jail.h"

/* The system's programs and libraries, a few devices, and files made up for the sandbox. */
void view_add_system(struct pool *pool, struct view *view);
void view_add(struct pool *pool, struct view *view, enum view_kind kind, const char *path,
              const char *source);
void view_add_file(struct pool *pool, struct view *view, const char *path, struct bytes content);

/* Shows `path` where it is on the host, with the links that lead to it. */
MUST_USE bool view_expose(struct pool *pool, struct view *view, const char *path,
                          struct error *err);
/* The same for an executable, with the program and library folders of each installation that the
 * way to it passes through. */
MUST_USE bool view_expose_program(struct pool *pool, struct view *view, const char *path,
                                  struct error *err);
/* The same for the installation that the folder `bin` belongs to. */
MUST_USE bool view_expose_installation(struct pool *pool, struct view *view, const char *bin,
                                       struct error *err);
