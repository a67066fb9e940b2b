#include "base/time.h"

#include <stdio.h>
#include <time.h>

#define SECOND_MS INT64_C(1000)
#define DAY_MS (86400 * SECOND_MS)

akis_time_chars akis_time_text(int64_t instant_ms)
{
    akis_time_chars text;
    struct tm parts;
    gmtime_r(&(time_t){instant_ms / SECOND_MS}, &parts);
    size_t size = strftime(text.chars, sizeof text.chars, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(text.chars + size, sizeof text.chars - size, ".%03dZ", (int)(instant_ms % SECOND_MS));
    return text;
}

static aw_str take_digits(const char **at)
{
    aw_str digits = {*at, strspn(*at, "0123456789")};
    *at += digits.size;
    return digits;
}

/* Reads ".25", if it is there, as that share of `unit_ms`. */
static int64_t take_fraction(const char **at, int64_t unit_ms)
{
    if (**at != '.' && **at != ',')
        return 0;
    ++*at;
    aw_str digits = take_digits(at);
    int64_t millionths = 0;
    for (size_t i = 0; i < 6; i++)
        millionths = millionths * 10 + (i < digits.size ? digits.data[i] - '0' : 0);
    return unit_ms * millionths / 1000000;
}

bool akis_instant_parse(const char *text, int64_t *instant_ms)
{
    struct tm parts = {};
    const char *at = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    if (!at)
        return false;
    int64_t fraction_ms = take_fraction(&at, SECOND_MS);
    if (*at)
        at = strptime(at, "%z", &parts);
    if (!at || *at)
        return false;
    long offset_seconds = parts.tm_gmtoff;
    int day = parts.tm_mday;
    time_t seconds = timegm(&parts);
    if (parts.tm_mday != day) /* Such as 31 February, which has been moved into March. */
        return false;
    *instant_ms = (seconds - offset_seconds) * SECOND_MS + fraction_ms;
    return true;
}

bool akis_duration_parse(const char *text, int64_t *duration_ms)
{
    static const struct {
        char letter;
        bool after_t;
        int64_t ms;
    } units[] = {
        {'y', false, 365 * DAY_MS}, {'m', false, 30 * DAY_MS},     {'w', false, 7 * DAY_MS},
        {'d', false, DAY_MS},       {'h', true, 3600 * SECOND_MS}, {'m', true, 60 * SECOND_MS},
        {'s', true, SECOND_MS},
    };
    if (aw_lower(*text++) != 'p')
        return false;

    int64_t sum_ms = 0;
    bool after_t = false;
    size_t unit = 0;
    do {
        if (!after_t && aw_lower(*text) == 't') {
            after_t = true;
            text++;
        }
        int64_t whole;
        if (!aw_str_to_int(take_digits(&text), &whole))
            return false;
        char letter = aw_lower(text[strspn(text, ".,0123456789")]);
        while (unit < AW_COUNT(units) &&
               (units[unit].letter != letter || units[unit].after_t != after_t))
            unit++;
        if (unit == AW_COUNT(units) || whole > AKIS_LAST_INSTANT_MS / units[unit].ms)
            return false;
        sum_ms += whole * units[unit].ms + take_fraction(&text, units[unit].ms);
        unit++;
        if (aw_lower(*text++) != letter)
            return false;
    } while (*text);
    *duration_ms = sum_ms;
    return true;
}
