#include "core/base/build_id.h"

#include <string.h>

const char build_id[] = SBX_VERSION "+"
#include "build_id.inc"
    ;

bool build_id_check(const char *runners, struct error *err)
{
    return (runners && strcmp(runners, build_id) == 0) ||
           fail(err, REASON_ISOLATION,
                "it is of build %s, and its runner of %.40s; install both from one build, and "
                "start the runner again",
                build_id, runners ? runners : "another");
}
