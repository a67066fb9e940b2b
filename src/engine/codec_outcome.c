/* The outcome of a request, as its receipt keeps it. */
#include "base/aside.h"
#include "engine/codec.h"
#include "engine/fields.h"

void akis_freeze(aw_buf *out, const akis_record *record)
{
    akis_begin_object(out, nullptr);
    akis_put_id(out, "id", &record->id);
    akis_put_id(out, "definition", &record->definition);
    akis_put_string(out, "key", record->key);
    akis_put_string(out, "state", record->state);
    akis_put_str(out, "status", (aw_str){&record->status, 1});
    akis_put_int(out, "revision", record->revision);
    akis_put_int(out, "createdAt", record->created_ms);
    akis_put_int(out, "modifiedAt", record->modified_ms);
    akis_put_json(out, "details", record->details);
    akis_put_json(out, "data", record->data);
    akis_end_object(out);
}

static const char *thaw_string(aw_arena *arena, akis_value *object, const char *name)
{
    aw_str text = akis_value_str(akis_get(object, name));
    return text.data ? aw_arena_dup(arena, text) : nullptr;
}

static aw_str thaw_json(aw_arena *arena, akis_value *object, const char *name)
{
    akis_doc *doc = akis_get_doc(object, name);
    aw_str text = akis_doc_text(doc);
    if (doc)
        text.data = aw_arena_dup(arena, text);
    akis_doc_unref(doc);
    return text;
}

bool akis_thaw(aw_str frozen, aw_arena *arena, akis_record *record)
{
    aw_scope *aside = akis_step_aside(frozen.size);
    akis_doc *doc = akis_doc_of(frozen);
    akis_value *object = akis_doc_root(doc);
    *record = (akis_record){
        .key = thaw_string(arena, object, "key"),
        .state = thaw_string(arena, object, "state"),
        .status = (akis_get_string(object, "status") ?: "")[0],
        .revision = akis_get_int(object, "revision"),
        .created_ms = akis_get_int(object, "createdAt"),
        .modified_ms = akis_get_int(object, "modifiedAt"),
        .details = thaw_json(arena, object, "details"),
        .data = thaw_json(arena, object, "data"),
    };
    bool whole = akis_id_parse(akis_value_str(akis_get(object, "id")), &record->id) &&
                 akis_id_parse(akis_value_str(akis_get(object, "definition")), &record->definition);
    akis_doc_unref(doc);
    akis_step_back(aside);
    return whole;
}
