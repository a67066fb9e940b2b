#include "model/builder.h"

const akis_shape *akis_build_shape(akis_builder *b, akis_node node)
{
    (void)b, (void)node; /* PLACEHOLDER */
    return NULL;
}

akis_shapes akis_build_shapes(akis_builder *b, akis_node one, akis_node many)
{
    (void)b, (void)one, (void)many; /* PLACEHOLDER */
    return (akis_shapes){0};
}

void akis_check_schema_component(akis_builder *b, akis_node attributes)
{
    (void)b, (void)attributes; /* PLACEHOLDER */
}
