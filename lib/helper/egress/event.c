#include "helper/egress/event.h"

#include <stdarg.h>

bool event_has_ended(const struct egress_event *event)
{
    return *event->detail != '\0';
}

void event_end(struct egress_event *event, enum http_status status, const char *rule,
               const char *format, ...)
{
    if (event_has_ended(event))
        return;
    va_list args;
    va_start(args, format);
    vsnprintf(event->detail, sizeof event->detail, format, args);
    va_end(args);
    if (!event->status)
        event->status = (int)status;
    if (rule) {
        event->is_allowed = false;
        SET_TEXT(event->rule, rule);
    }
}

void event_blame_capability(struct egress_event *event, const char *field)
{
    if (!event_has_ended(event))
        snprintf(event->field, sizeof event->field, "capabilities.%s.%s", event->capability, field);
}
