#include "json/members.h"

enum { FEW = 24 };

akis_members akis_members_of(akis_value *object, size_t lookups)
{
    akis_members members = {.object = object};
    if (lookups > FEW && yyjson_obj_size(object) > FEW) {
        AKIS_JSON_EACH_MEMBER(name, value, object) {
            aw_map_put(&members.index, akis_value_str(name), value);
        }
    }
    return members;
}

akis_value *akis_members_get(const akis_members *members, akis_value *name)
{
    aw_str wanted = akis_value_str(name);
    if (members->index.count)
        return aw_map_get(&members->index, wanted);
    akis_value *found = nullptr;
    AKIS_JSON_EACH_MEMBER(other, value, members->object) {
        if (yyjson_equals_strn(other, wanted.data, wanted.size))
            found = value;
    }
    return found;
}

void akis_members_free(akis_members *members)
{
    aw_map_free(&members->index);
}
