/* When a cron line fires. A "local" time is what the zone's clocks show, counted in seconds as if
 * it were UTC. */
#include "base/time.h"
#include "model/cron.h"

#include <time.h>

#define END_S (AKIS_LAST_INSTANT_MS / 1000)

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static bool has(const akis_cron *cron, akis_cron_field field, int64_t value)
{
    return cron->values[field] >> value & 1;
}

static int64_t count_below(const akis_cron *cron, akis_cron_field field, int64_t value)
{
    return __builtin_popcountll(cron->values[field] & ((UINT64_C(1) << value) - 1));
}

static int64_t midnight_before(int64_t local_s)
{
    return local_s - (local_s % AKIS_DAY_S + AKIS_DAY_S) % AKIS_DAY_S;
}

static bool matches_day(const akis_cron *cron, int64_t local_s)
{
    struct tm date;
    gmtime_r(&(time_t){local_s}, &date);
    bool day = has(cron, AKIS_DAYS, date.tm_mday), weekday = has(cron, AKIS_WEEKDAYS, date.tm_wday);
    return has(cron, AKIS_MONTHS, date.tm_mon + 1) &&
           (cron->either_day ? day || weekday : day && weekday);
}

/* How many times of a day match before `time_s`, which may lie outside the day. */
static int64_t times_before(const akis_cron *cron, int64_t time_s)
{
    time_s = larger(0, smaller(time_s, AKIS_DAY_S));
    int64_t hour = time_s / 3600, minute = time_s / 60 % 60;
    int64_t a_minute = count_below(cron, AKIS_SECONDS, 60);
    int64_t this_minute =
        has(cron, AKIS_MINUTES, minute) ? count_below(cron, AKIS_SECONDS, time_s % 60) : 0;
    int64_t this_hour = count_below(cron, AKIS_MINUTES, minute) * a_minute + this_minute;
    return count_below(cron, AKIS_HOURS, hour) * count_below(cron, AKIS_MINUTES, 60) * a_minute +
           (has(cron, AKIS_HOURS, hour) ? this_hour : 0);
}

/* The inverse: the time of day that has `before` matches before it. */
static int64_t time_after(const akis_cron *cron, int64_t before)
{
    int64_t time_s = 0, unit_s = 1;
    for (akis_cron_field field = AKIS_SECONDS; field <= AKIS_HOURS; field++, unit_s *= 60) {
        uint64_t values = cron->values[field];
        int count = __builtin_popcountll(values);
        for (int64_t i = before % count; i > 0; i--)
            values &= values - 1;
        time_s += __builtin_ctzll(values) * unit_s;
        before /= count;
    }
    return time_s;
}

/* These two take local times from `from_s` and before `until_s`. The first gives `until_s` or later
 * if none matches. */
static int64_t first_match(const akis_cron *cron, int64_t from_s, int64_t until_s)
{
    for (int64_t day_s = midnight_before(from_s); day_s < until_s; day_s += AKIS_DAY_S) {
        int64_t past = times_before(cron, from_s - day_s);
        if (matches_day(cron, day_s) && past < times_before(cron, AKIS_DAY_S))
            return day_s + time_after(cron, past);
    }
    return until_s;
}

static int64_t count_matches(const akis_cron *cron, int64_t from_s, int64_t until_s)
{
    int64_t count = 0;
    for (int64_t day_s = midnight_before(from_s); larger(day_s, from_s) < until_s;
         day_s += AKIS_DAY_S) {
        if (matches_day(cron, day_s))
            count += times_before(cron, until_s - day_s) - times_before(cron, from_s - day_s);
    }
    return count;
}

/* A stretch of time in which the clocks run evenly, from the local time `from_s` to `until_s`.
 * Matches count from `fresh_s` on. If that is later than `from_s`, the clocks were put back over
 * times that have fired. If it is earlier they were put forward, and what they passed over fires
 * at `from_s`. */
typedef struct {
    int64_t offset_s, from_s, until_s, fresh_s;
} stretch;

/* Moves on to the next stretch, which ends by the instant `end_s`. False if that has come. */
static bool advance(const akis_cron *cron, stretch *s, int64_t end_s)
{
    int64_t at_s = s->until_s - s->offset_s;
    if (at_s >= end_s)
        return false;
    akis_zone_span span = akis_zone_at(cron->zone, at_s);
    int64_t from_s = at_s + span.offset_s;
    *s = (stretch){span.offset_s, from_s, smaller(span.until_s, end_s) + span.offset_s,
                   cron->follows_real_time ? from_s : larger(s->fresh_s, s->until_s)};
    return true;
}

/* The stretch that ends with the second of `after_ms`. No clock is put back by three days. */
static stretch stretch_through(const akis_cron *cron, int64_t after_ms)
{
    int64_t end_s = after_ms / 1000 + 1, start_s = end_s - 3 * AKIS_DAY_S;
    stretch s = {0, start_s, start_s, start_s};
    while (advance(cron, &s, end_s))
        continue;
    return s;
}

int64_t akis_cron_next(const akis_cron *cron, int64_t after_ms)
{
    for (stretch s = stretch_through(cron, after_ms); advance(cron, &s, END_S);) {
        int64_t match_s = first_match(cron, s.fresh_s, s.until_s);
        if (match_s < s.until_s)
            return (larger(match_s, s.from_s) - s.offset_s) * 1000;
    }
    return INT64_MAX;
}

int64_t akis_cron_count(const akis_cron *cron, int64_t after_ms, int64_t through_ms)
{
    int64_t count = 0;
    for (stretch s = stretch_through(cron, after_ms); advance(cron, &s, through_ms / 1000 + 1);) {
        count += count_matches(cron, s.fresh_s, s.from_s + 1) > 0;
        count += count_matches(cron, larger(s.fresh_s, s.from_s + 1), s.until_s);
    }
    return count;
}

int64_t akis_cron_nth(const akis_cron *cron, int64_t after_ms, int64_t through_ms, int64_t n)
{
    while (n > 1 && through_ms - after_ms > 1) {
        int64_t middle_ms = after_ms + (through_ms - after_ms) / 2;
        int64_t count = akis_cron_count(cron, after_ms, middle_ms);
        if (count >= n) {
            through_ms = middle_ms;
        } else {
            after_ms = middle_ms;
            n -= count;
        }
    }
    return akis_cron_next(cron, after_ms);
}
