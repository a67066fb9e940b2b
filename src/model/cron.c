/* Reads a cron line. */
#include "model/cron.h"

#include "base/text.h"

#define BLANKS " \t\r\n"
#define NICKNAMES "@yearly @annually @monthly @weekly @daily @midnight @hourly"

enum { MAX_LINE_BYTES = 1000, MAX_SHOWN_BYTES = 40, SUNDAY = 7 };

typedef struct {
    const char *title;
    int64_t least, most;
    const char *names; /* From `least` on. */
} field;

static const field fields[AKIS_CRON_FIELDS] = {
    {"second", 0, 59, ""},
    {"minute", 0, 59, ""},
    {"hour", 0, 23, ""},
    {"day of the month", 1, 31, ""},
    {"month", 1, 12, "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC"},
    {"day of the week", 0, SUNDAY, "SUN MON TUE WED THU FRI SAT"},
};

static aw_str shown(aw_str text)
{
    return (aw_str){text.data, text.size < MAX_SHOWN_BYTES ? text.size : MAX_SHOWN_BYTES};
}

/* "L", "15W", "FRI#2": the days that Quartz adds. */
static bool is_extension(const field *f, aw_str text)
{
    if (!text.size || (f != &fields[AKIS_DAYS] && f != &fields[AKIS_WEEKDAYS]))
        return false;
    char last = aw_upper(text.data[text.size - 1]);
    return last == 'L' || last == 'W' || memchr(text.data, '#', text.size);
}

static int read_value(const field *f, aw_str text, int64_t *value, aw_error *err)
{
    int named = text.size ? akis_word_index(f->names, text) : -1;
    *value = f->least + named;
    if (named >= 0 || (aw_str_to_int(text, value) && *value >= f->least && *value <= f->most))
        return AW_OK;
    if (is_extension(f, text))
        return aw_fail(err, AW_INVALID, "\"%.*s\" uses L, W or #, which are not supported",
                       AW_STR_ARG(shown(text)));
    return aw_fail(err, AW_INVALID, "\"%.*s\" is not a number from %d to %d%s%.3s",
                   AW_STR_ARG(shown(text)), (int)f->least, (int)f->most,
                   *f->names ? " or a name like " : "", f->names);
}

static bool is_wildcard(aw_str text)
{
    return text.size && (*text.data == '*' || *text.data == '?');
}

/* Before a step, a lone value runs to the end of the field. */
static int read_range(const field *f, aw_str range, bool stepped, int64_t *low, int64_t *high,
                      aw_error *err)
{
    *low = f->least;
    *high = f->most;
    if (range.size == 1 && is_wildcard(range))
        return AW_OK;
    aw_str rest = range, first;
    aw_str_next(&rest, '-', &first);
    int rc = read_value(f, first, low, err) ?: rest.data ? read_value(f, rest, high, err) : AW_OK;
    if (!rest.data && !stepped)
        *high = *low;
    if (f == &fields[AKIS_WEEKDAYS] && *high == 0 && *low > 0)
        *high = SUNDAY;
    if (rc == AW_OK && *low > *high)
        rc =
            aw_fail(err, AW_INVALID, "the range \"%.*s\" runs backwards", AW_STR_ARG(shown(range)));
    return rc;
}

static int read_item(const field *f, aw_str item, uint64_t *values, aw_error *err)
{
    aw_str range;
    int64_t low, high, step = 1, most_step = f->most - f->least + 1;
    aw_str_next(&item, '/', &range);
    if (item.data && (!aw_str_to_int(item, &step) || step < 1 || step > most_step))
        return aw_fail(err, AW_INVALID, "the step \"%.*s\" is not a number from 1 to %d",
                       AW_STR_ARG(shown(item)), (int)most_step);
    int rc = read_range(f, range, item.data != nullptr, &low, &high, err);
    for (int64_t value = low; rc == AW_OK && value <= high; value += step)
        *values |= UINT64_C(1) << (f == &fields[AKIS_WEEKDAYS] ? value % SUNDAY : value);
    return rc;
}

static int read_fields(const aw_str *texts, akis_cron *cron, aw_error *err)
{
    aw_buf faults = {};
    for (size_t i = 0; i < AKIS_CRON_FIELDS; i++) {
        aw_error cause;
        int rc = AW_OK;
        for (aw_str rest = texts[i], item; rc == AW_OK && aw_str_next(&rest, ',', &item);)
            rc = read_item(&fields[i], item, &cron->values[i], &cause);
        if (rc != AW_OK)
            aw_buf_printf(&faults, "%sin the %s, %s", faults.size ? "; " : "", fields[i].title,
                          cause.message);
    }
    int rc = faults.size ? aw_fail(err, AW_INVALID, "%s", faults.data) : AW_OK;
    aw_buf_free(&faults);
    return rc;
}

static int split(const char *line, aw_str *texts, aw_error *err)
{
    size_t count = 0;
    for (const char *at = line; *(at += strspn(at, BLANKS)); count++) {
        aw_str text = {at, strcspn(at, BLANKS)};
        if (count < AKIS_CRON_FIELDS)
            texts[count] = text;
        at += text.size;
    }
    if (count == AKIS_CRON_FIELDS - 1) {
        memmove(texts + 1, texts, count++ * sizeof *texts);
        texts[AKIS_SECONDS] = AW_STR("0");
    }
    if (count == AKIS_CRON_FIELDS)
        return AW_OK;
    return aw_fail(err, AW_INVALID,
                   "must have 5 fields (minute, hour, day of the month, month, day of the week), "
                   "or 6 with the second first, not %zu",
                   count);
}

static int expand_nickname(const char **line, aw_error *err)
{
    static const char *const lines[] = {"0 0 1 1 *", "0 0 1 1 *", "0 0 1 * *", "0 0 * * 0",
                                        "0 0 * * *", "0 0 * * *", "0 * * * *"};
    aw_str text = aw_str_trim(aw_str_of(*line));
    if (!text.size || *text.data != '@')
        return AW_OK;
    int index = akis_word_index(NICKNAMES, text);
    if (index < 0)
        return aw_fail(err, AW_INVALID, "\"%.*s\" is not one of: " NICKNAMES,
                       AW_STR_ARG(shown(text)));
    *line = lines[index];
    return AW_OK;
}

/* Every date falls on every weekday in some year, so only the months' lengths matter. */
static bool ever_fires(const akis_cron *cron)
{
    static const int lengths[] = {0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    int first_day = __builtin_ctzll(cron->values[AKIS_DAYS]);
    bool fires = cron->either_day;
    for (size_t month = 1; month < AW_COUNT(lengths); month++)
        fires |= (cron->values[AKIS_MONTHS] >> month & 1) && first_day <= lengths[month];
    return fires;
}

int akis_cron_parse(const char *line, akis_cron *parsed, aw_error *err)
{
    if (strlen(line) > MAX_LINE_BYTES)
        return aw_fail(err, AW_INVALID, "must not be longer than %d bytes", MAX_LINE_BYTES);
    akis_cron cron = {};
    aw_str texts[AKIS_CRON_FIELDS] = {};
    int rc = expand_nickname(&line, err) ?: split(line, texts, err) ?: read_fields(texts, &cron, err);
    if (rc != AW_OK)
        return rc;
    cron.either_day = !is_wildcard(texts[AKIS_DAYS]) && !is_wildcard(texts[AKIS_WEEKDAYS]);
    int hours = __builtin_popcountll(cron.values[AKIS_HOURS]);
    cron.follows_real_time = hours == 24 || (hours > 1 && is_wildcard(texts[AKIS_HOURS]));
    if (!ever_fires(&cron))
        return aw_fail(err, AW_INVALID,
                       "never fires: the month \"%.*s\" has no day of the month \"%.*s\"",
                       AW_STR_ARG(shown(texts[AKIS_MONTHS])), AW_STR_ARG(shown(texts[AKIS_DAYS])));
    *parsed = cron;
    return AW_OK;
}
