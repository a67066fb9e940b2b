#include "model/zone_rule.h"

#include <time.h>

enum { STANDARD, SUMMER };
enum { HOUR_S = 3600, MAX_OFFSET_HOURS = 24, MAX_TIME_HOURS = 167 };

static bool take(const char **at, char wanted)
{
    bool found = **at == wanted;
    *at += found;
    return found;
}

static bool take_number(const char **at, int64_t least, int64_t most, int64_t *number)
{
    aw_str digits = {*at, strspn(*at, "0123456789")};
    *at += digits.size;
    return aw_str_to_int(digits, number) && *number >= least && *number <= most;
}

/* "CET" or "<+03>" */
static bool take_name(const char **at)
{
    const char *start = *at;
    if (take(at, '<')) {
        *at += strcspn(*at, ">");
        return take(at, '>');
    }
    while (aw_lower(**at) >= 'a' && aw_lower(**at) <= 'z')
        ++*at;
    return *at > start;
}

/* "2" or "-10:30:00" */
static bool take_time(const char **at, int64_t most_hours, int64_t *time_s)
{
    int64_t sign = !take(at, '+') && take(at, '-') ? -1 : 1, hours, minutes = 0, seconds = 0;
    if (!take_number(at, 0, most_hours, &hours) ||
        (take(at, ':') && !take_number(at, 0, 59, &minutes)) ||
        (take(at, ':') && !take_number(at, 0, 59, &seconds)))
        return false;
    *time_s = sign * (hours * HOUR_S + minutes * 60 + seconds);
    return true;
}

/* POSIX counts westwards. */
static bool take_offset(const char **at, int64_t *offset_s)
{
    int64_t west_s = 0;
    bool taken = take_time(at, MAX_OFFSET_HOURS, &west_s);
    *offset_s = -west_s;
    return taken;
}

static bool take_date(const char **at, akis_yearly_change *change)
{
    change->form = (char)(take(at, 'M') ? 'M' : take(at, 'J') ? 'J' : 'D');
    if (change->form != 'M')
        return take_number(at, change->form == 'J', 365, &change->day);
    return take_number(at, 1, 12, &change->month) && take(at, '.') &&
           take_number(at, 1, 5, &change->week) && take(at, '.') &&
           take_number(at, 0, 6, &change->day);
}

static bool take_change(const char **at, akis_yearly_change *change)
{
    change->time_s = 2 * HOUR_S;
    return take(at, ',') && take_date(at, change) &&
           (!take(at, '/') || take_time(at, MAX_TIME_HOURS, &change->time_s));
}

bool akis_zone_rule_parse(const char *text, akis_zone_rule *rule)
{
    *rule = (akis_zone_rule){};
    if (!take_name(&text) || !take_offset(&text, &rule->offsets_s[STANDARD]))
        return false;
    if (!*text)
        return true;
    rule->has_summer = true;
    rule->offsets_s[SUMMER] = rule->offsets_s[STANDARD] + HOUR_S;
    return take_name(&text) && (*text == ',' || take_offset(&text, &rule->offsets_s[SUMMER])) &&
           take_change(&text, &rule->changes[SUMMER]) &&
           take_change(&text, &rule->changes[STANDARD]) && !*text;
}

/* `year` is as in struct tm. A day or a month past the end runs on into the next. */
static int64_t midnight(int year, int64_t month, int64_t day, int *weekday)
{
    struct tm date = {.tm_year = year, .tm_mon = (int)month - 1, .tm_mday = (int)day};
    int64_t midnight_s = timegm(&date);
    *weekday = date.tm_wday;
    return midnight_s;
}

static int64_t date_in(int year, const akis_yearly_change *change)
{
    enum { DAYS_BEFORE_MARCH = 59 }; /* The form 'J' never counts 29 February. */
    int weekday;
    if (change->form == 'D')
        return midnight(year, 1, change->day + 1, &weekday);
    if (change->form == 'J')
        return change->day > DAYS_BEFORE_MARCH
                   ? midnight(year, 3, change->day - DAYS_BEFORE_MARCH, &weekday)
                   : midnight(year, 1, change->day, &weekday);

    /* The fifth week means the last, which is the one before the next month's first. */
    bool last = change->week == 5;
    int64_t first_s = midnight(year, change->month + last, 1, &weekday);
    int64_t weeks = last ? -1 : change->week - 1;
    return first_s + ((change->day - weekday + 7) % 7 + weeks * 7) * AKIS_DAY_S;
}

akis_zone_span akis_zone_rule_at(const akis_zone_rule *rule, int64_t instant_s)
{
    akis_zone_span span = {rule->offsets_s[STANDARD], INT64_MAX};
    if (!rule->has_summer)
        return span;
    struct tm now;
    gmtime_r(&(time_t){instant_s}, &now);

    /* A summer that lasts all year ends as the next begins, so of two at once the later counts. */
    int64_t since_s = INT64_MIN;
    for (int year = now.tm_year - 1; year <= now.tm_year + 1; year++) {
        for (int season = STANDARD; season <= SUMMER; season++) {
            const akis_yearly_change *change = &rule->changes[season];
            int64_t at_s = date_in(year, change) + change->time_s - rule->offsets_s[!season];
            if (at_s > instant_s && at_s < span.until_s)
                span.until_s = at_s;
            if (at_s <= instant_s && at_s >= since_s) {
                since_s = at_s;
                span.offset_s = rule->offsets_s[season];
            }
        }
    }
    return span;
}
