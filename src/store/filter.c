#include "store/filter.h"

akis_condition *akis_condition_add(akis_condition *whole, akis_test test, aw_arena *arena)
{
    akis_condition *part = aw_arena_alloc(arena, sizeof *part);
    part->test = test;
    if (whole) {
        part->next = whole->first;
        whole->first = part;
    }
    return part;
}

void akis_condition_add_test(akis_condition *whole, akis_test test, akis_list_field field,
                             aw_params values, aw_arena *arena)
{
    aw_value *copies = aw_arena_alloc(arena, values.count * sizeof *copies);
    for (size_t i = 0; i < values.count; i++)
        copies[i] = values.items[i];
    akis_condition *part = akis_condition_add(whole, test, arena);
    part->field = field;
    part->values = copies;
    part->value_count = values.count;
}

int akis_compare_values(const aw_value *a, const aw_value *b)
{
    if (a->type != b->type)
        return a->type < b->type ? -1 : 1;
    if (a->type == AW_VALUE_INT)
        return (a->integer > b->integer) - (a->integer < b->integer);
    size_t shared = a->bytes.size < b->bytes.size ? a->bytes.size : b->bytes.size;
    int order = shared ? memcmp(a->bytes.data, b->bytes.data, shared) : 0;
    return order ?: (a->bytes.size > b->bytes.size) - (a->bytes.size < b->bytes.size);
}
