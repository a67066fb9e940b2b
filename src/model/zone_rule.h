/* A POSIX TZ string, such as "CET-1CEST,M3.5.0,M10.5.0/3": what a zone does year after year, once
 * the changes that its file lists have run out. */
#pragma once

#include "model/zone.h"

typedef struct akis_yearly_change {
    char form; /* 'M': the `week`th weekday `day` of `month`. 'J' and 'D': a day of the year. */
    int64_t month, week, day;
    int64_t time_s; /* On the clock as it stands before the change. */
} akis_yearly_change;

typedef struct akis_zone_rule {
    bool has_summer;
    int64_t offsets_s[2];          /* Standard time, and summer time. */
    akis_yearly_change changes[2]; /* Into each of them. */
} akis_zone_rule;

bool akis_zone_rule_parse(const char *text, akis_zone_rule *rule);
akis_zone_span akis_zone_rule_at(const akis_zone_rule *rule, int64_t instant_s);
