#include "core/base/clock.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static int64_t read_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t steady_us(void)
{
    return read_us(CLOCK_BOOTTIME);
}

int64_t steady_ms(void)
{
    return steady_us() / 1000;
}

int64_t unix_ms(void)
{
    return read_us(CLOCK_REALTIME) / 1000;
}

int poll_timeout_until(int64_t deadline_ms)
{
    int64_t left = deadline_ms - steady_ms();
    return left < 0 ? 0 : (int)MIN(left, INT_MAX);
}

/* The calendar is counted here because gmtime(3) and timegm(3) load the time zone first. */
enum { DAY_MS = 86400000, EPOCH_YEAR = 1970 };

static int days_in_year(int year)
{
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) ? 366 : 365;
}

static int days_in_month(int year, int month)
{
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[month - 1] + (month == 2 ? days_in_year(year) - 365 : 0);
}

struct timestamp timestamp_format(int64_t unix_time_ms)
{
    int64_t days = MAX(unix_time_ms, 0) / DAY_MS;
    int ms = (int)(MAX(unix_time_ms, 0) % DAY_MS);
    int year = EPOCH_YEAR;
    int month = 1;
    for (; days >= days_in_year(year); year++)
        days -= days_in_year(year);
    for (; month < 12 && days >= days_in_month(year, month); month++)
        days -= days_in_month(year, month);

    struct timestamp out;
    if (snprintf(out.text, sizeof out.text, "%04d-%02d-%02dT%02d:%02d:%02d.%03dZ", year, month,
                 (int)days + 1, ms / 3600000, ms / 60000 % 60, ms / 1000 % 60, ms % 1000) < 0)
        out.text[0] = '\0';
    return out;
}

static bool has_shape(const char *text, const char *shape)
{
    for (; *shape; text++, shape++)
        if (*shape == '9' ? !isdigit((unsigned char)*text) : *text != *shape)
            return false;
    return *text == '\0';
}

static int number_at(const char *text, size_t digits)
{
    int value = 0;
    for (size_t i = 0; i < digits; i++)
        value = value * 10 + (text[i] - '0');
    return value;
}

bool timestamp_parse(const char *text, int64_t *unix_time_ms)
{
    bool has_ms = has_shape(text, "9999-99-99T99:99:99.999Z");
    if (!has_ms && !has_shape(text, "9999-99-99T99:99:99Z"))
        return false;
    int year = number_at(text, 4);
    int month = number_at(text + 5, 2);
    if (month < 1 || month > 12)
        return false;

    int64_t days = number_at(text + 8, 2) - 1;
    for (int y = EPOCH_YEAR; y < year; y++)
        days += days_in_year(y);
    for (int m = 1; m < month; m++)
        days += days_in_month(year, m);
    int64_t minutes = (days * 24 + number_at(text + 11, 2)) * 60 + number_at(text + 14, 2);
    int64_t ms = (minutes * 60 + number_at(text + 17, 2)) * 1000;
    if (has_ms)
        ms += number_at(text + 20, 3);
    /* A day or an hour that does not exist comes back as another. */
    if (strncmp(timestamp_format(ms).text, text, strlen(text) - 1) != 0)
        return false;
    *unix_time_ms = ms;
    return true;
}
