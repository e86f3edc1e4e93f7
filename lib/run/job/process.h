/* The arguments and the environment of a contract's program, the same on every runner. */
#pragma once

#include "run/job/job.h"

#define SYSTEM_PATH "/usr/local/bin:/usr/bin:/bin"

/* `interpreter` stands in for the first word of the runtime's command, where there is one. */
struct strings process_arguments(const struct job *job, const char *interpreter);
/* The same in the runtime's image. */
struct strings process_image_arguments(const struct job *job);

/* Where the program sees an ecosystem's packages. */
const char *process_package_dir(const struct job *job, enum ecosystem ecosystem);
/* Lets the program find an ecosystem's packages, if it cannot yet. */
void process_add_package_paths(struct job *job, enum ecosystem ecosystem);

/* How many CPUs the program should believe in, so that thread pools fit its limits. */
int64_t process_cpu_count(const struct limits *limits, int64_t host_cpus);

/* Built from nothing: the defaults, then the runtime's variables, the request's, the job's own. */
struct strings process_environment(const struct job *job, const char *path, const char *home,
                                   int64_t cpu_count);
