#include "engine/list.h"

void akis_engine_index(akis_engine *engine)
{
    (void)engine; /* PLACEHOLDER */
}

int akis_engine_select(akis_engine *engine, const akis_workflow *workflow, akis_value *filter,
                       bool last, akis_id *id, aw_error *err)
{
    (void)engine, (void)workflow, (void)filter, (void)last, (void)id;
    return aw_fail(err, AW_NOT_FOUND, "PLACEHOLDER");
}
