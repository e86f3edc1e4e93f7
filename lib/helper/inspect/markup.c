/* Script in HTML, SVG and XML. Parsers disagree on where comments and quotes end, so this follows
 * every reading at once: any "<x" may open a tag, and any quote after = may open a value. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"
#include "helper/inspect/examine.h"

enum { IN_TAG = 1, BEFORE_VALUE = 2, IN_DOUBLE_QUOTES = 4, IN_SINGLE_QUOTES = 8 };

/* The last characters of something, in lower case. */
struct tail {
    char text[32];
};

struct markup {
    unsigned readings;
    int previous;
    bool is_in_tag_name;
    struct tail name;   /* of a tag, from its < */
    size_t handler_len; /* of a word that began with "on", where an attribute could */
    bool has_handler_ended;
    struct tail squeezed; /* what tags hold, decoded, without blanks and quotes */
    bool is_in_reference;
    char reference[12]; /* what follows &, less a number's leading zeros */
    const char *found;
    bool has_live_namespace;
};

static void push(struct tail *tail, int c)
{
    memmove(tail->text, tail->text + 1, sizeof tail->text - 1);
    tail->text[sizeof tail->text - 1] = (char)c;
}

static bool ends(const struct tail *tail, const char *text)
{
    const size_t len = strlen(text);
    return memcmp(tail->text + sizeof tail->text - len, text, len) == 0;
}

static void find(struct markup *markup, const char *what)
{
    markup->found = markup->found ? markup->found : what;
}

static void take_decoded(struct markup *markup, int c)
{
    struct tail *tail = &markup->squeezed;
    if (c <= ' ' || c == '"' || c == '\'')
        return;
    push(tail, tolower(c));
    if (c == ':' &&
        (ends(tail, "=javascript:") || ends(tail, ";javascript:") || ends(tail, "=vbscript:")))
        find(markup, "a link that runs script");
    if (ends(tail, "=data:text/html") || ends(tail, "http-equiv=refresh"))
        find(markup, "a page that loads another");
    markup->has_live_namespace |= ends(tail, "w3.org/1999/xhtml") ||
                                  ends(tail, "w3.org/2000/svg") ||
                                  ends(tail, "w3.org/1998/math/mathml");
}

static int decode(const char *reference)
{
    static const struct pair named[] = {
        {"colon", ":"}, {"tab", " "}, {"newline", " "}, {"sol", "/"}, {"semi", ";"}};
    if (*reference == '#') {
        const bool is_hex = reference[1] == 'x';
        const long code = strtol(reference + 1 + is_hex, NULL, is_hex ? 16 : 10);
        return code < 128 ? (int)code : '?';
    }
    for (size_t i = 0; i < LEN(named); i++)
        if (strcmp(reference, named[i].name) == 0)
            return *named[i].value;
    return '?';
}

static bool continues(const char *reference, int c)
{
    if (*reference != '#')
        return isalpha(c) || (c == '#' && !*reference);
    return reference[1] == 'x' ? isxdigit(c) : isdigit(c) || (c == 'x' && !reference[1]);
}

static void take_in_tag(struct markup *markup, int c)
{
    char *reference = markup->reference;
    if (markup->is_in_reference && continues(reference, c)) {
        const size_t len = strlen(reference);
        const bool is_padding =
            c == '0' && (strcmp(reference, "#") == 0 || strcmp(reference, "#x") == 0);
        if (!is_padding && len < sizeof markup->reference - 1)
            reference[len] = (char)c;
        return;
    }
    const bool ends_reference = markup->is_in_reference;
    if (ends_reference)
        take_decoded(markup, decode(reference));
    markup->is_in_reference = c == '&';
    if (c == '&')
        memset(reference, 0, sizeof markup->reference);
    else if (!ends_reference || c != ';')
        take_decoded(markup, c);
}

static void follow_tag_name(struct markup *markup, int c)
{
    static const char *const active[] = {"<script", ":script", "<iframe", "<frame",
                                         "<object", "<embed",  "<applet", "<base"};
    const struct tail *name = &markup->name;
    if (markup->is_in_tag_name && (isspace(c) || c == '/' || c == '>')) {
        markup->is_in_tag_name = false;
        for (size_t i = 0; i < LEN(active); i++)
            if (ends(name, active[i]))
                find(markup, i < 2 ? "a script" : "an element that loads other content");
        /* Either can make a script of what does not look like one. */
        if (ends(name, "<!entity") || ends(name, "<!attlist") || ends(name, "<?xml-stylesheet")) {
            find(markup, "a declaration or style sheet that rewrites it");
            markup->has_live_namespace = true;
        }
    }
    markup->is_in_tag_name |= c == '<';
    if (markup->is_in_tag_name)
        push(&markup->name, c);
}

static void follow_handler(struct markup *markup, int c)
{
    enum { SHORTEST = sizeof "oncut" - 1 };
    const size_t len = markup->handler_len;
    const bool may_start = isspace(markup->previous) || strchr("/\"'", markup->previous);
    if (c == '=' && len >= SHORTEST)
        find(markup, "an event handler");
    if (c == 'o' && may_start && (markup->readings & IN_TAG))
        markup->handler_len = 1;
    else if (len > 0 && !markup->has_handler_ended && (len == 1 ? c == 'n' : isalpha(c)))
        markup->handler_len++;
    else if (!isspace(c))
        markup->handler_len = 0;
    markup->has_handler_ended = isspace(c);
}

static unsigned next_readings(const struct markup *markup, int c)
{
    const unsigned now = markup->readings;
    unsigned next = markup->previous == '<' && (isalpha(c) || c >= 128 || c == '_') ? IN_TAG : 0;
    if ((now & IN_TAG) && c != '>')
        next |= c == '=' ? IN_TAG | BEFORE_VALUE : IN_TAG;
    if (now & BEFORE_VALUE)
        next |= c == '"'     ? IN_DOUBLE_QUOTES
                : c == '\''  ? IN_SINGLE_QUOTES
                : isspace(c) ? BEFORE_VALUE
                             : 0;
    if (now & IN_DOUBLE_QUOTES)
        next |= c == '"' ? IN_TAG : IN_DOUBLE_QUOTES;
    if (now & IN_SINGLE_QUOTES)
        next |= c == '\'' ? IN_TAG : IN_SINGLE_QUOTES;
    return next;
}

static void take(struct markup *markup, int c)
{
    if (c == '\033') { /* ISO-2022-JP can put one, unseen, in the middle of any word */
        find(markup, "an escape sequence that could hide a script");
        markup->has_live_namespace = true;
    }
    follow_tag_name(markup, c);
    follow_handler(markup, c);
    if (markup->readings)
        take_in_tag(markup, c);
    markup->readings = next_readings(markup, c);
    markup->previous = c;
}

static void take_all(struct markup *markup, const struct inspected_file *file, bool minds_escapes,
                     struct bytes (*read_chunk)(const struct inspected_file *, int64_t, char *))
{
    AUTO_FREE char *room = must_malloc(CHUNK_BYTES);
    struct bytes chunk;
    for (int64_t at = 0; (chunk = read_chunk(file, at, room)).len > 0; at += CHUNK_BYTES)
        for (size_t i = 0; i < chunk.len; i++)
            if (room[i] && (room[i] != '\033' || minds_escapes))
                take(markup, tolower((uint8_t)room[i]));
}

void check_markup(const struct inspected_file *file)
{
    const char *type = file->media_type;
    const enum handling handling = file->extension->handling;
    const bool is_page = handling == HANDLED_AS_PAGE || strcmp(type, "text/html") == 0;
    const bool is_xml = handling == HANDLED_AS_XML || ends_with(type, "xml");
    if (!is_page && !is_xml && !file_starts_as_markup(file))
        return;
    struct markup markup = {.previous = ' '};
    take_all(&markup, file, is_page || is_xml, chunk_read_text);
    if (file->is_utf16) /* for a reader that ignores the byte order mark */
        take_all(&markup, file, false, chunk_read);
    /* In XML, an <object> or a <script> is only data unless it is in a browser's namespace. */
    if (markup.found && (is_page || !is_xml || strstr(type, "svg") || markup.has_live_namespace))
        file_note(file, HAZARD_ACTIVE, "holds %s", markup.found);
}
