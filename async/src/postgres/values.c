#include "values.h"

#include <locale.h>
#include <stdio.h>

enum { MAX_PARAMS = 65535, MAX_VALUE_BYTES = 1000 * 1000 * 1000, ROWS_BETWEEN_YIELDS = 2048 };
enum { BOOL_OID = 16, BYTEA_OID = 17, INT8_OID = 20, INT2_OID = 21, INT4_OID = 23 };
enum { FLOAT4_OID = 700, FLOAT8_OID = 701 };

/* The program's own locale may write a decimal comma. */
static locale_t plain_locale;

[[gnu::constructor]] static void make_plain_locale()
{
    plain_locale = newlocale(LC_ALL_MASK, "C", nullptr);
}

int aw__pg_check_params(aw_params params, aw_error *err)
{
    if (params.count > MAX_PARAMS)
        return aw_fail(err, AW_TOO_LARGE, "a statement takes at most %d parameters", MAX_PARAMS);
    for (size_t i = 0; i < params.count; i++) {
        const aw_value *value = &params.items[i];
        if (value->bytes.size > MAX_VALUE_BYTES)
            return aw_fail(err, AW_TOO_LARGE, "parameter $%zu is over 1 GB", i + 1);
        if (value->type == AW_VALUE_TEXT && memchr(value->bytes.data, 0, value->bytes.size))
            return aw_fail(err, AW_INVALID, "parameter $%zu is text with a NUL: use a blob", i + 1);
    }
    return AW_OK;
}

/* With the fewest digits that give the same double, so that 0.1 reaches a numeric as 0.1. */
static const char *double_text(double real, aw_arena *arena)
{
    char text[32];
    locale_t own = uselocale(plain_locale);
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, real);
        if (strtod(text, nullptr) == real)
            break;
    }
    uselocale(own);
    return aw_arena_dup(arena, aw_str_of(text));
}

static const char *encode_value(const aw_value *value, aw_arena *arena)
{
    switch (value->type) {
    case AW_VALUE_INT:
        return aw_arena_printf(arena, "%lld", (long long)value->integer);
    case AW_VALUE_DOUBLE:
        return double_text(value->real, arena);
    case AW_VALUE_TEXT:
        return aw_arena_dup(arena, value->bytes);
    case AW_VALUE_BLOB:
        return value->bytes.data;
    default:
        return nullptr;
    }
}

aw__pg_params aw__pg_encode(aw_params params, aw_arena *arena)
{
    aw__pg_params encoded = {aw_arena_alloc(arena, params.count * sizeof(char *)),
                             aw_arena_alloc(arena, params.count * sizeof(int)),
                             aw_arena_alloc(arena, params.count * sizeof(int))};
    for (size_t i = 0; i < params.count; i++) {
        encoded.values[i] = encode_value(&params.items[i], arena);
        encoded.sizes[i] = (int)params.items[i].bytes.size;
        encoded.formats[i] = params.items[i].type == AW_VALUE_BLOB;
    }
    return encoded;
}

int64_t aw__pg_changed(PGresult *result)
{
    /* libpq also counts the rows that these only read. */
    const char *tag = PQcmdStatus(result);
    if (!strncmp(tag, "SELECT", 6) || !strncmp(tag, "FETCH", 5) || !strncmp(tag, "MOVE", 4))
        return 0;
    return strtoll(PQcmdTuples(result), nullptr, 10);
}

static aw_value decode_bytea(const char *text, aw_arena *arena)
{
    size_t size;
    char *bytes = (char *)PQunescapeBytea((const unsigned char *)text, &size);
    if (!bytes)
        aw_panic("out of memory (decoding a bytea)");
    aw_value value = aw_blob(aw_arena_dup(arena, (aw_str){bytes, size}), size);
    PQfreemem(bytes);
    return value;
}

static aw_value decode_value(const PGresult *result, int row, int column, aw_arena *arena)
{
    if (PQgetisnull(result, row, column))
        return aw_null();
    aw_str text = {PQgetvalue(result, row, column), (size_t)PQgetlength(result, row, column)};
    switch (PQftype(result, column)) {
    case BOOL_OID:
        return aw_int(*text.data == 't');
    case INT2_OID:
    case INT4_OID:
    case INT8_OID:
        return aw_int(strtoll(text.data, nullptr, 10));
    case FLOAT4_OID:
    case FLOAT8_OID:
        return aw_double(strtod_l(text.data, nullptr, plain_locale));
    case BYTEA_OID:
        return decode_bytea(text.data, arena);
    default:
        return aw_text((aw_str){aw_arena_dup(arena, text), text.size});
    }
}

void aw__pg_decode(PGresult *result, aw_rows *rows)
{
    int columns = PQnfields(result);
    aw_rows_set_columns(rows, (size_t)columns);
    for (int i = 0; i < columns; i++)
        rows->names[i] = aw_arena_dup(&rows->arena, aw_str_of(PQfname(result, i)));
    rows->changed = aw__pg_changed(result);

    for (int at = 0; at < PQntuples(result); at++) {
        aw_value *row = aw_rows_add(rows);
        for (int i = 0; i < columns; i++)
            row[i] = decode_value(result, at, i, &rows->arena);
        if (rows->count % ROWS_BETWEEN_YIELDS == 0) {
            aw_scope *shield = aw_scope_enter_shielded(AW_FOREVER);
            aw_yield();
            aw_scope_close(shield);
        }
    }
}
