/* What a program says of its own end: the value of its last expression, and the exception that it
 * did not catch. It is trusted no further than its output. */
#pragma once

#include "run/job/job.h"

/* Puts what a live interpreter reported into the result: filtered as output is, made valid UTF-8,
 * and each text cut in the middle to the limit on output. An absent `value` or `name` means that
 * there was none. Call it once the ending is set, since sensitive data can change that. */
void report_take(const struct job *job, struct bytes value, struct bytes name, struct bytes message,
                 struct bytes traceback);

/* How much of the end of its stderr tells of the job's exception; 0 if none does. */
size_t report_errors_wanted(const struct job *job);
/* Takes the exception of a program that has ended from that much, which is filtered already. */
void report_take_errors(const struct job *job, struct bytes errors);
