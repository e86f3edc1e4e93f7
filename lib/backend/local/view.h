/* What a sandbox sees of the host. */
#pragma once

#include "core/base/error.h"
#include "sandbox/jail/jail.h"

/* It holds the files that tell a program of its limits, and so differ from run to run. */
#define LIMITS_DIRECTORY "/.sbx"

/* The system's programs and libraries, a few devices, and files made up for the sandbox. */
void view_add_system(struct pool *pool, struct view *view);
void view_add(struct pool *pool, struct view *view, enum view_kind kind, const char *path,
              const char *source);
void view_add_all(struct pool *pool, struct view *view, const struct view *more);
void view_add_file(struct pool *pool, struct view *view, const char *path, struct bytes content);

/* What a program should believe that it has. */
struct machine {
    int64_t cpu_count;
    int64_t memory_bytes;
};

/* Adds /etc and /sys, after all else that the host or the policy puts beneath them or /usr. A file
 * that is added later covers one that is there. False if there is no place for a cache: the start
 * is then slower, and a JVM does not learn of `machine`. */
MUST_USE bool view_add_cached(struct pool *pool, struct view *view, const struct machine *machine);

/* Whether `path` is an entry, or lies beneath one. */
bool view_shows(const struct view *view, const char *path);
/* Shows `path` where it is on the host, with the links that lead to it. */
MUST_USE bool view_expose(struct pool *pool, struct view *view, const char *path,
                          struct error *err);
/* The same for an executable, with the program and library directories of each installation that
 * the way to it passes through. */
MUST_USE bool view_expose_program(struct pool *pool, struct view *view, const char *path,
                                  struct error *err);
/* ~/bin and ~/.local/bin belong to a person, so nothing beside a program there is shown. */
bool prefix_is_personal(struct pool *pool, const char *prefix);
/* Like view_expose_program, for the installation that `bin` belongs to. */
MUST_USE bool view_expose_installation(struct pool *pool, struct view *view, const char *bin,
                                       struct error *err);
/* The same for one that a virtualenv names, unless it is a virtualenv too: that may be a private
 * project's, and an interpreter needs nothing of it. */
MUST_USE bool view_expose_base(struct pool *pool, struct view *view, const char *bin,
                               struct error *err);
