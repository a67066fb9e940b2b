#include "json/schema/identity.h"

#include "json/schema/decimal.h"

#include <aw/map.h>

static int by_name(const void *a, const void *b)
{
    aw_str left = akis_value_str(*(akis_value *const *)a);
    aw_str right = akis_value_str(*(akis_value *const *)b);
    if (left.size != right.size)
        return left.size < right.size ? -1 : 1;
    return memcmp(left.data ?: "", right.data ?: "", left.size);
}

static void put_members(aw_buf *out, akis_value *object, akis_budget *budget)
{
    size_t count = 0;
    akis_value **names = aw_alloc(sizeof(akis_value * [yyjson_obj_size(object) + 1]));
    AKIS_JSON_EACH_MEMBER(name, value, object) {
        names[count++] = name;
    }
    qsort((void *)names, count, sizeof(akis_value *), by_name);
    for (size_t i = 0; i < count; i++) {
        akis_put_identity(out, names[i], budget);
        akis_put_identity(out, yyjson_obj_iter_get_val(names[i]), budget);
    }
    free((void *)names);
}

void akis_put_identity(aw_buf *out, akis_value *value, akis_budget *budget)
{
    if (budget && !(akis_budget_descend(budget) &&
                    akis_budget_spend(budget, akis_steps_over(yyjson_get_len(value)))))
        return;
    aw_buf_add_char(out, (char)yyjson_get_type(value));
    if (yyjson_is_obj(value)) {
        put_members(out, value, budget);
    } else if (yyjson_is_arr(value)) {
        AKIS_JSON_EACH_ITEM(item, value) {
            akis_put_identity(out, item, budget);
        }
    } else if (yyjson_is_raw(value)) {
        akis_decimal_spell(out, value);
    } else {
        aw_buf_add(out, akis_value_text(value));
    }
    aw_buf_add_char(out, '\xff'); /* UTF-8 has no such byte. */
}

bool akis_find_twins(akis_value *array, akis_budget *budget, size_t twins[2])
{
    aw_arena arena = {};
    aw_map earlier = {};
    aw_buf identity = {};
    const size_t *twin = nullptr;
    size_t index, count;
    akis_value *item;
    yyjson_arr_foreach(array, index, count, item)
    {
        aw_buf_truncate(&identity, 0);
        akis_put_identity(&identity, item, budget);
        twin = aw_map_get(&earlier, aw_buf_str(&identity));
        if (twin) {
            twins[0] = *twin;
            twins[1] = index;
            break;
        }
        size_t *place = aw_arena_alloc(&arena, sizeof *place);
        *place = index;
        aw_map_put(&earlier, (aw_str){aw_arena_dup(&arena, aw_buf_str(&identity)), identity.size},
                   place);
    }
    aw_buf_free(&identity);
    aw_map_free(&earlier);
    aw_arena_free(&arena);
    return twin != nullptr;
}
