#include "model/zone.h"

#include "model/zone_rule.h"

#include <aw/file.h>

enum { MAX_NAME_BYTES = 100, MAX_FILE_BYTES = 256 * 1024, MAX_OFFSET_S = 26 * 3600 };
enum { HEADER_BYTES = 44, COUNTS_AT = 20, TYPE_BYTES = 6 };

struct akis_zone {
    akis_zone_rule rule; /* For all that follows the spans. */
    size_t count;
    akis_zone_span spans[];
};

/* One of a file's two sets of data: with times of 4 bytes, and then of 8. */
typedef struct {
    size_t time_count, type_count, leap_count;
    const unsigned char *times, *time_types, *types;
} block;

static uint64_t read_unsigned(const unsigned char *at, size_t size)
{
    uint64_t number = 0;
    while (size--)
        number = number << 8 | *at++;
    return number;
}

static bool take_block(aw_str *rest, size_t time_bytes, block *b)
{
    enum { UT_FLAGS, STANDARD_FLAGS, LEAPS, TIMES, TYPES, LETTERS, COUNTS };
    const unsigned char *at = (const unsigned char *)rest->data;
    if (rest->size < HEADER_BYTES || memcmp(at, "TZif", 4) != 0 || at[4] < '2')
        return false;
    uint64_t n[COUNTS];
    for (size_t i = 0; i < COUNTS; i++)
        n[i] = read_unsigned(at + COUNTS_AT + 4 * i, 4);
    uint64_t size = HEADER_BYTES + n[TIMES] * (time_bytes + 1) + n[TYPES] * TYPE_BYTES +
                    n[LETTERS] + n[LEAPS] * (time_bytes + 4) + n[STANDARD_FLAGS] + n[UT_FLAGS];
    if (size > rest->size)
        return false;
    *b = (block){n[TIMES], n[TYPES], n[LEAPS], .times = at + HEADER_BYTES};
    b->time_types = b->times + b->time_count * time_bytes;
    b->types = b->time_types + b->time_count;
    *rest = (aw_str){rest->data + size, rest->size - size};
    return true;
}

static bool read_offset(const block *b, size_t type, int64_t *offset_s)
{
    if (type >= b->type_count)
        return false;
    *offset_s = (int32_t)read_unsigned(b->types + type * TYPE_BYTES, 4);
    return llabs(*offset_s) < MAX_OFFSET_S;
}

/* Each change ends a span. The offset after the last is the rule, unless the footer has one. */
static bool read_spans(const block *b, akis_zone *zone)
{
    int64_t *offset_s = &zone->rule.offsets_s[0];
    bool valid = read_offset(b, 0, offset_s);
    for (size_t i = 0; valid && i < b->time_count; i++) {
        int64_t until_s = (int64_t)read_unsigned(b->times + 8 * i, 8);
        zone->spans[zone->count++] = (akis_zone_span){*offset_s, until_s};
        valid = (i == 0 || zone->spans[i - 1].until_s < until_s) &&
                read_offset(b, b->time_types[i], offset_s);
    }
    return valid;
}

static bool read_footer(aw_str footer, aw_arena *arena, akis_zone *zone)
{
    if (footer.size < 2 || footer.data[0] != '\n' || footer.data[footer.size - 1] != '\n')
        return false;
    const char *text = aw_arena_dup(arena, (aw_str){footer.data + 1, footer.size - 2});
    return !*text || akis_zone_rule_parse(text, &zone->rule);
}

bool akis_zone_parse(aw_str file, aw_arena *arena, const akis_zone **parsed)
{
    /* A file with leap seconds counts time otherwise than the clock does. */
    block b;
    if (!take_block(&file, 4, &b) || !take_block(&file, 8, &b) || b.leap_count)
        return false;
    akis_zone *zone = aw_arena_alloc(arena, sizeof *zone + b.time_count * sizeof *zone->spans);
    if (!read_spans(&b, zone) || !read_footer(file, arena, zone))
        return false;
    *parsed = zone;
    return true;
}

/* With no dot, and a capital first, it can neither leave the folder nor be one of the other things
 * there, such as the link "localtime". */
static bool is_zone_name(const char *name)
{
    size_t size =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/_+-");
    return *name >= 'A' && *name <= 'Z' && !name[size] && size <= MAX_NAME_BYTES;
}

int akis_zone_load(const char *name, aw_arena *arena, const akis_zone **zone, aw_error *err)
{
    if (strcmp(name, "UTC") == 0) {
        *zone = nullptr;
        return AW_OK;
    }
    if (!is_zone_name(name))
        return aw_fail(err, AW_INVALID, "\"%.100s\" is not a time zone like Europe/Istanbul", name);

    const char *folder = getenv("TZDIR");
    folder = folder && *folder ? folder : "/usr/share/zoneinfo";
    char *path = aw_format("%s/%s", folder, name);
    aw_buf file = {};
    int rc = aw_file_read_blocking(path, MAX_FILE_BYTES, &file, err);
    if (rc == AW_NOT_FOUND || rc == AW_INVALID)
        aw_error_set(err, rc, "there is no time zone \"%s\" in the tzdata of %s", name, folder);
    else if (rc != AW_OK)
        aw_error_wrap(err, "the time zone \"%s\" cannot be read", name);
    else if (!akis_zone_parse(aw_buf_str(&file), arena, zone))
        rc = aw_fail(err, AW_INVALID, "the file of the time zone \"%s\" is damaged", name);
    aw_buf_free(&file);
    free(path);
    return rc;
}

akis_zone_span akis_zone_at(const akis_zone *zone, int64_t instant_s)
{
    if (!zone)
        return (akis_zone_span){0, INT64_MAX};
    size_t low = 0, high = zone->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (zone->spans[middle].until_s <= instant_s)
            low = middle + 1;
        else
            high = middle;
    }
    return low < zone->count ? zone->spans[low] : akis_zone_rule_at(&zone->rule, instant_s);
}
