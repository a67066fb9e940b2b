#include "engine/validate.h"

int akis_check_payload(const akis_scene *scene, akis_shapes shapes, akis_doc *payload,
                       akis_doc **failures, aw_error *err)
{
    (void)scene, (void)shapes, (void)payload, (void)failures, (void)err;
    return AW_OK; /* PLACEHOLDER */
}

int akis_check_data(const akis_workflow *workflow, akis_doc *data, akis_doc **failures,
                    aw_error *err)
{
    (void)workflow, (void)data, (void)failures, (void)err;
    return AW_OK; /* PLACEHOLDER */
}
