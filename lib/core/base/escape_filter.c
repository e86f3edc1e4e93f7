/* The forms are those of ECMA-48, and the meanings xterm's. */
#include "core/base/escape_filter.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"

#define DIGITS "0123456789"
enum { ENQ = 5, BEL = 7, SHIFT_OUT = 14, ESC = 27, DEL = 127 };

/* Later is more. */
enum verdict { DRAWS, SETS_MODE, CAUSES_INPUT, DROPPED };

static bool is_among(long number, const short list[], size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (list[i] == number)
            return true;
    return false;
}

static enum verdict judge_private_modes(const char *numbers)
{
    static const short drawing[] = {1, 5, 6, 7, 12, 25, 45, 47, 69, 1047, 1048, 1049, 2026, 2027};
    static const short reporting[] = {9,    1000, 1002, 1003, 1004, 1005,
                                      1006, 1015, 1016, 2031, 2048};
    enum { BRACKETED_PASTE = 2004 };
    enum verdict verdict = DRAWS;
    for (char *end;; numbers = end + 1) {
        const long mode = strtol(numbers, &end, 10);
        if (mode == BRACKETED_PASTE)
            verdict = MAX(verdict, SETS_MODE);
        else if (is_among(mode, reporting, LEN(reporting)))
            verdict = CAUSES_INPUT;
        else if (!is_among(mode, drawing, LEN(drawing)))
            return DROPPED;
        if (*end != ';')
            return *end == 'h' || *end == 'l' ? verdict : DROPPED;
    }
}

/* `text` follows ESC [. */
static enum verdict judge_control(const char *text)
{
    static const struct {
        const char *prefix;
        const char *numbers; /* NULL: any */
        const char *ending;
        enum verdict verdict;
    } forms[] = {
        {"", "4", "h", DRAWS},          {"", "4", "l", DRAWS}, /* insert mode */
        {"", NULL, " q", DRAWS},                               /* the cursor's shape */
        {"", "", "!p", DRAWS},                                 /* soft reset */
        {">", NULL, "m", SETS_MODE},                           /* how keys are encoded */
        {">", NULL, "u", SETS_MODE},    {"<", NULL, "u", SETS_MODE},
        {"=", NULL, "u", SETS_MODE},    {"?", NULL, "u", CAUSES_INPUT},
        {"", NULL, "c", CAUSES_INPUT},  {">", NULL, "c", CAUSES_INPUT}, /* what it is */
        {">", NULL, "q", CAUSES_INPUT}, {"?", NULL, "$p", CAUSES_INPUT},
        {"", "5", "n", CAUSES_INPUT},   {"", "6", "n", CAUSES_INPUT},  /* status, position */
        {"?", "6", "n", CAUSES_INPUT},  {"", "14", "t", CAUSES_INPUT}, /* its size */
        {"", "16", "t", CAUSES_INPUT},  {"", "18", "t", CAUSES_INPUT},
    };
    const size_t prefix_len = strchr("<=>?", *text) ? 1 : 0;
    const char *numbers = text + prefix_len;
    const size_t numbers_len = strspn(numbers, DIGITS ";:");
    const char *ending = numbers + numbers_len;
    if (!prefix_len && !ending[1] && strchr("@ABCDEFGHIJKLMPSTXZ`abdefgmrsu", *ending))
        return DRAWS;
    if (!strcmp(ending, "t") && (starts_with(text, "22;") || starts_with(text, "23;")))
        return DRAWS; /* saves or restores the title */
    if (*text == '?' && (!strcmp(ending, "h") || !strcmp(ending, "l")))
        return judge_private_modes(numbers);
    for (size_t i = 0; i < LEN(forms); i++)
        if (bytes_equal((struct bytes){text, prefix_len}, bytes_of(forms[i].prefix)) &&
            !strcmp(ending, forms[i].ending) &&
            (!forms[i].numbers ||
             bytes_equal((struct bytes){numbers, numbers_len}, bytes_of(forms[i].numbers))))
            return forms[i].verdict;
    return DROPPED;
}

static bool is_c1(uint32_t character)
{
    return character >= 0x80 && character < 0xa0;
}

static bool is_plain_text(struct bytes text)
{
    uint32_t character;
    for (size_t at = 0, len; at < text.len; at += len) {
        len = utf8_decode(text.data + at, text.len - at, &character);
        if (!len || character < ' ' || character == DEL || is_c1(character))
            return false;
    }
    return true;
}

/* `text` lies between ESC ] and the terminator. */
static enum verdict judge_command(struct bytes text)
{
    static const char *const titles_and_links[] = {"0;", "1;", "2;", "8;"};
    static const char *const colour_queries[] = {"10;?", "11;?", "12;?"};
    for (size_t i = 0; i < LEN(titles_and_links); i++)
        if (bytes_start_with(text, bytes_of(titles_and_links[i])))
            return is_plain_text(text) ? DRAWS : DROPPED;
    for (size_t i = 0; i < LEN(colour_queries); i++)
        if (bytes_equal(text, bytes_of(colour_queries[i])))
            return CAUSES_INPUT;
    return DROPPED;
}

/* `text` follows ESC: the cursor, the keypad, a reset, or a set of line-drawing characters. */
static enum verdict judge_escape(const char *text)
{
    const bool is_short = !text[1] && strchr("78=>DEHMc", *text);
    const bool is_character_set = strchr("()", *text) && strchr("0AB", text[1]) && !text[2];
    return is_short || is_character_set ? DRAWS : DROPPED;
}

static void discard_held(struct escape_filter *filter)
{
    filter->held_len = 0;
    filter->is_too_long = false;
}

static void hold(struct escape_filter *filter, uint8_t byte)
{
    if (filter->held_len + 1 == sizeof filter->held) {
        filter->is_too_long = true;
        filter->held_len--;
    }
    filter->held[filter->held_len++] = (char)byte;
    filter->held[filter->held_len] = '\0';
}

/* `text` follows ESC, and has passed. */
static void note_drawing(struct escape_filter *filter, const char *text)
{
    static const short screens[] = {47, 1047, 1049};
    const char last = text[strlen(text) - 1];
    filter->has_set_style |= *text == '(' || (*text == '[' && last == 'm');
    if (*text != '[' || !strchr("hlr", last))
        return;
    filter->has_set_layout = true;
    for (const char *at = text[1] == '?' ? text + 1 : NULL; at; at = strchr(at + 1, ';'))
        if (is_among(strtol(at + 1, NULL, 10), screens, LEN(screens)))
            filter->is_on_other_screen = last == 'h';
}

static void settle(struct escape_filter *filter, enum verdict verdict, struct buf *out)
{
    if (!filter->is_too_long && verdict <= (filter->allows_input ? CAUSES_INPUT : DRAWS)) {
        buf_add(out, filter->held, filter->held_len);
        note_drawing(filter, filter->held + 1);
        filter->has_set_modes |= verdict != DRAWS;
        filter->has_caused_input |= verdict == CAUSES_INPUT;
        filter->status_requests += !strcmp(filter->held, ESCAPE_STATUS_REQUEST);
    }
    discard_held(filter);
}

/* Each of the next three returns false if the byte is not a part of what is held. */
static bool take_string_byte(struct escape_filter *filter, uint8_t byte, struct buf *out)
{
    const size_t len = filter->held_len;
    const bool is_after_escape = filter->held[len - 1] == ESC;
    if (is_after_escape && byte != '\\') { /* another sequence has begun */
        discard_held(filter);
        hold(filter, ESC);
        return false;
    }
    if (byte < ' ' && byte != ESC && byte != BEL) {
        discard_held(filter);
        return false;
    }
    hold(filter, byte);
    if (is_after_escape || byte == BEL) {
        const struct bytes text = {filter->held + 2, len - 2 - is_after_escape};
        settle(filter, filter->held[1] == ']' ? judge_command(text) : DROPPED, out);
    }
    return true;
}

static bool take_sequence_byte(struct escape_filter *filter, uint8_t byte, struct buf *out)
{
    if (byte < ' ' || byte >= DEL) {
        discard_held(filter);
        return false;
    }
    hold(filter, byte);
    if (filter->held_len == 2 && strchr("[]PX^_k", byte))
        return true;
    if (filter->held[1] == '[' && byte >= '@')
        settle(filter, judge_control(filter->held + 2), out);
    else if (filter->held[1] != '[' && byte >= '0')
        settle(filter, judge_escape(filter->held + 1), out);
    return true;
}

static bool take_character_byte(struct escape_filter *filter, uint8_t byte, struct buf *out)
{
    const bool continues = (byte & 0xc0) == 0x80;
    uint32_t character;
    if (continues)
        hold(filter, byte);
    const bool is_whole = utf8_decode(filter->held, filter->held_len, &character) > 0;
    if (!is_whole && continues && filter->held_len < 4)
        return true;
    if (!is_whole || !is_c1(character))
        text_add_utf8(out, is_whole ? character : 0xfffd);
    discard_held(filter);
    return continues;
}

static bool take_byte(struct escape_filter *filter, uint8_t byte, struct buf *out)
{
    if (filter->held_len == 0) {
        filter->has_set_style |= byte == SHIFT_OUT;
        if (byte == ESC || byte >= 0xc0)
            hold(filter, byte);
        else if (byte > DEL)
            text_add_utf8(out, 0xfffd);
        else if (byte != ENQ)
            buf_add_char(out, (char)byte);
        return true;
    }
    if (filter->held[0] != ESC)
        return take_character_byte(filter, byte, out);
    return filter->held_len > 1 && strchr("]PX^_k", filter->held[1])
               ? take_string_byte(filter, byte, out)
               : take_sequence_byte(filter, byte, out);
}

void escape_filter_feed(struct escape_filter *filter, struct bytes data, struct buf *out)
{
    for (size_t at = 0; at < data.len;)
        at += take_byte(filter, (uint8_t)data.data[at], out);
}

void escape_filter_undo_drawing(const struct escape_filter *filter, struct buf *out)
{
    if (filter->is_on_other_screen)
        buf_add_text(out, "\033[?1049l");
    /* Margins move the cursor, so it is saved and restored around them. */
    if (filter->has_set_layout)
        buf_add_text(out, "\0337\033[?69l\033[r\0338\033[4l\033[?7h\033[?25h\033[?2026l");
    if (filter->has_set_style)
        buf_add_text(out, "\017\033(B\033[m");
}
