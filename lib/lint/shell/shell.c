#include "lint/checker.h"

static void check(struct checker *checker, const char *path, struct bytes source)
{
    (void)checker;
    (void)path;
    (void)source;
}

const struct front_end shell_front_end = {"shell", {NULL, 0}, check};
