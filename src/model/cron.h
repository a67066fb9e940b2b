/* A cron line, and its ticks in a time zone. */
#pragma once

#include "model/zone.h"

typedef enum {
    AKIS_SECONDS,
    AKIS_MINUTES,
    AKIS_HOURS,
    AKIS_DAYS,
    AKIS_MONTHS,
    AKIS_WEEKDAYS,
    AKIS_CRON_FIELDS,
} akis_cron_field;

typedef struct akis_cron {
    uint64_t values[AKIS_CRON_FIELDS]; /* A bit for each. Sunday is 0. */
    bool either_day;                   /* A day may match the days or the weekdays. */

    /* Its hours are a wildcard, so it fires whenever the clock shows a match. Otherwise each time
     * of day fires once, as soon as the clock has reached or passed it. */
    bool follows_real_time;
    const akis_zone *zone;
} akis_cron;

/* Leaves the zone UTC. The message names every field that is wrong. */
int akis_cron_parse(const char *line, akis_cron *cron, aw_error *err);

/* cron_ticks.c. Instants are milliseconds since 1970. The work of each grows with the days that it
 * spans, and not with the ticks. */

/* The first tick after `after_ms`, or INT64_MAX if the calendar ends first. */
int64_t akis_cron_next(const akis_cron *cron, int64_t after_ms);

/* Of the ticks after `after_ms` and up to `through_ms`: how many they are, and the `n`th from 1. */
int64_t akis_cron_count(const akis_cron *cron, int64_t after_ms, int64_t through_ms);
int64_t akis_cron_nth(const akis_cron *cron, int64_t after_ms, int64_t through_ms, int64_t n);
