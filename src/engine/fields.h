/* Members of what the engine stores. */
#pragma once

#include "json/write.h"

/* Zero and false are left out: most records have little to say. */
static inline void akis_put_count(aw_buf *out, const char *name, int64_t count)
{
    if (count)
        akis_put_int(out, name, count);
}

static inline void akis_put_flag(aw_buf *out, const char *name, bool flag)
{
    if (flag)
        akis_put_bool(out, name, true);
}

static inline char *akis_get_copy(akis_value *object, const char *name)
{
    return aw_strdup(akis_get_string(object, name));
}

static inline akis_doc *akis_get_doc(akis_value *object, const char *name)
{
    return akis_doc_of_value(akis_get(object, name));
}

/* An id that is unset is left out. */
static inline void akis_put_set_id(aw_buf *out, const char *name, const akis_id *id)
{
    akis_put_id(out, name, akis_id_is_set(id) ? id : nullptr);
}

static inline akis_id akis_get_id(akis_value *object, const char *name)
{
    akis_id id;
    return akis_id_parse(akis_value_str(akis_get(object, name)), &id) ? id : (akis_id){};
}
