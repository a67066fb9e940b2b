#include "store/sql_text.h"

#include "base/aside.h"
#include "base/text.h"

static bool is_picky(akis_store *store)
{
    return ((akis_sql_store *)store)->dialect->is_postgres;
}

/* Whether each of eight bytes is from 1 to 127. */
static bool are_plain(const char *bytes)
{
    constexpr uint64_t ones = 0x0101010101010101;
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return !((word | (word - ones)) & ones << 7);
}

/* How many bytes at the front are whole characters other than NUL. */
static size_t count_sound(aw_str text)
{
    size_t at = 0;
    for (size_t size; at < text.size; at += size) {
        aw_str rest = {text.data + at, text.size - at};
        size = rest.size >= sizeof(uint64_t) && are_plain(rest.data) ? sizeof(uint64_t) : 1;
        if (!*rest.data || ((unsigned char)*rest.data > 0x7f && !akis_utf8_sequence(rest, &size)))
            break;
    }
    return at;
}

bool akis_sql_can_hold(akis_store *store, aw_params values)
{
    for (size_t i = 0; is_picky(store) && i < values.count; i++) {
        const aw_value *value = &values.items[i];
        if (value->type == AW_VALUE_TEXT && count_sound(value->bytes) < value->bytes.size)
            return false;
    }
    return true;
}

int akis_sql_check_text(akis_store *store, aw_str text, aw_error *err)
{
    if (!is_picky(store))
        return AW_OK;
    aw_scope *aside = akis_step_aside(text.size);
    bool sound = count_sound(text) == text.size;
    akis_step_back(aside);
    return sound ? AW_OK
                 : aw_fail(err, AW_INVALID,
                           "PostgreSQL cannot store a NUL, or text that is not UTF-8");
}

int akis_sql_check_name(akis_store *store, const char *name, aw_error *err)
{
    aw_str text = aw_str_of(name);
    if (is_picky(store) && text.size > AKIS_SQL_NAME_BYTES)
        return aw_fail(err, AW_INVALID, "PostgreSQL cannot index a key of over %d bytes",
                       AKIS_SQL_NAME_BYTES);
    return akis_sql_check_text(store, text, err);
}

int akis_sql_check_change(akis_store *store, const akis_change *change, aw_error *err)
{
    if (!is_picky(store))
        return AW_OK;
    const akis_record *r = &change->record;
    const aw_str texts[] = {
        r->details,      r->work,
        r->data,         aw_str_of(change->facets.stage),
        change->history, change->journal,
        change->outcome, change->receipt ? change->receipt->outcome : (aw_str){}};
    int rc = akis_sql_check_name(store, r->key, err);
    for (size_t i = 0; i < AW_COUNT(texts); i++)
        rc = rc ?: akis_sql_check_text(store, texts[i], err);
    for (size_t i = 0; i < change->incident_count; i++)
        rc = rc ?: akis_sql_check_text(store, change->incidents[i], err);
    for (size_t i = 0; i < change->letter_count; i++)
        rc = rc ?: akis_sql_check_text(store, change->letters[i].text, err);
    for (size_t i = 0; i < change->events.count; i++)
        rc = rc ?: akis_sql_check_text(store, change->events.items[i].message, err);
    for (size_t i = 0; i < change->lease_count; i++)
        rc = rc ?: akis_sql_check_name(store, change->leases[i].name, err);
    return rc;
}

aw_value akis_sql_remark(aw_batch *batch, const char *text)
{
    aw_str rest = aw_str_of(text), replacement = AW_STR("\uFFFD");
    if (rest.size <= AKIS_SQL_NAME_BYTES && count_sound(rest) == rest.size)
        return aw_text(rest);

    char *mended = aw_arena_alloc(aw_batch_arena(batch), AKIS_SQL_NAME_BYTES);
    size_t used = 0;
    for (size_t size; rest.size; rest = (aw_str){rest.data + size, rest.size - size}) {
        size = 1;
        bool sound = (unsigned char)*rest.data <= 0x7f || akis_utf8_sequence(rest, &size);
        aw_str character = sound ? (aw_str){rest.data, size} : replacement;
        if (used + character.size > AKIS_SQL_NAME_BYTES)
            break;
        memcpy(mended + used, character.data, character.size);
        used += character.size;
    }
    return aw_text((aw_str){mended, used});
}
