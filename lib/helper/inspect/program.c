/* What would run if it were opened: executables, scripts, and documents with macros. */
#include <string.h>

#include "helper/inspect/examine.h"

static bool is_executable(const char *media_type)
{
    static const char *const marks[] = {
        "executable",    "x-sharedlib", "x-dosexec",         "x-mach-binary",
        "x-msdownload",  "x-msi",       "x-ms-shortcut",     "java-archive",
        "x-java-applet", "x-bytecode",  "android.package",   "debian.binary-package",
        "x-rpm",         "/wasm",       "x-shockwave-flash",
    };
    for (size_t i = 0; i < LEN(marks); i++)
        if (strstr(media_type, marks[i]))
            return true;
    return false;
}

/* `mark` is lower-case, and is found in UTF-16 too. Its first character is nowhere else in it. */
static bool holds(const struct specimen *specimen, const char *mark)
{
    AUTO_FREE char *room = must_malloc(CHUNK_BYTES);
    size_t matched = 0;
    struct bytes chunk;
    for (int64_t at = 0; (chunk = specimen_read(specimen, at, room)).len > 0; at += CHUNK_BYTES)
        for (size_t i = 0; i < chunk.len; i++) {
            const int c = room[i] >= 'A' && room[i] <= 'Z' ? room[i] + 'a' - 'A' : room[i];
            if (c)
                matched = c == mark[matched] ? matched + 1 : (size_t)(c == *mark);
            if (!mark[matched])
                return true;
        }
    return false;
}

static const char *activity(const struct specimen *specimen)
{
    if (specimen_begins(specimen, "#!") && !specimen->extension->is_script &&
        !specimen_begins(specimen, "#![")) /* the latter is Rust */
        return "is a script";
    if (specimen_begins(specimen, "\177ELF") || is_executable(specimen->media_type))
        return "is a program";
    if (specimen->extension->handling == HANDLED_BY_RUNNING)
        return "has a name that a desktop would run";
    if (specimen_begins(specimen, OLE_MARK) &&
        (holds(specimen, "vba_project") || holds(specimen, "ole10native")))
        return "holds macros or an embedded object";
    if (specimen_begins(specimen, "{\\rt") && holds(specimen, "\\objdata"))
        return "holds an embedded object";
    return NULL;
}

void check_program(const struct specimen *specimen)
{
    const char *what = activity(specimen);
    if (what)
        specimen_note(specimen, HAZARD_ACTIVE, "%s", what);
}
