#include "json/replay.h"

#include "json/write.h"

#include <aw/map.h>

/* The values of one member that still count: several objects, or one of anything else. */
typedef struct {
    aw_str name;
    akis_value **values;
    size_t count;
} member;

static void add_value(member *to, akis_value *value)
{
    if (to->count && !(yyjson_is_obj(value) && yyjson_is_obj(to->values[0]))) {
        free(to->values);
        *to = (member){.name = to->name};
    }
    *AW_PUSH(to->values, to->count) = value;
}

static void put_replayed(aw_buf *out, akis_value *const *objects, size_t count)
{
    aw_map by_name = {};
    member **members = nullptr;
    size_t member_count = 0;
    for (size_t i = 0; i < count; i++) {
        AKIS_JSON_EACH_MEMBER(name, value, objects[i]) {
            member *found = aw_map_get(&by_name, akis_value_str(name));
            if (!found) {
                found = *AW_PUSH(members, member_count) = aw_alloc(sizeof *found);
                found->name = akis_value_str(name);
                aw_map_put(&by_name, found->name, found);
            }
            add_value(found, value);
        }
    }
    aw_map_free(&by_name);

    akis_begin_object(out, nullptr);
    for (size_t i = 0; i < member_count; i++) {
        akis_put_name(out, members[i]->name);
        if (members[i]->count == 1)
            akis_put_value(out, nullptr, members[i]->values[0]);
        else
            put_replayed(out, members[i]->values, members[i]->count);
        free(members[i]->values);
        free(members[i]);
    }
    akis_end_object(out);
    free(members);
}

akis_doc *akis_replay(akis_value *const *deltas, size_t count)
{
    aw_buf out = {};
    put_replayed(&out, deltas, count);
    return akis_doc_take(&out);
}
