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

int64_t timespec_ms(struct timespec time)
{
    return (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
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
enum { DAY_MS = 86400000, EPOCH_YEAR = 1970, TM_FIRST_YEAR = 1900 };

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

bool rfc3339_parse(const char *text, int64_t *unix_time_ms)
{
    struct tm time = {0};
    struct tm zone = {0};
    int ms = 0;
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &time);
    if (rest && *rest == '.')
        for (int scale = 100; isdigit((unsigned char)*++rest); scale /= 10)
            ms += scale * (*rest - '0');
    rest = rest ? strptime(rest, "%z", &zone) : NULL;
    if (!rest || *rest)
        return false;

    int64_t days = time.tm_yday;
    for (int year = EPOCH_YEAR; year < TM_FIRST_YEAR + time.tm_year; year++)
        days += days_in_year(year);
    const int64_t minutes = (days * 24 + time.tm_hour) * 60 + time.tm_min;
    *unix_time_ms = (minutes * 60 + time.tm_sec - zone.tm_gmtoff) * 1000 + ms;
    return true;
}

bool timestamp_parse(const char *text, int64_t *unix_time_ms)
{
    enum { SECONDS_END = sizeof "2026-01-31T12:00:00" - 1 };
    int64_t ms;
    if (!rfc3339_parse(text, &ms))
        return false;
    /* Any other form comes back changed, and so does a day that does not exist. */
    struct timestamp again = timestamp_format(ms);
    if (!strchr(text, '.'))
        memcpy(again.text + SECONDS_END, "Z", sizeof "Z");
    if (strcmp(again.text, text) != 0)
        return false;
    *unix_time_ms = ms;
    return true;
}
