#include "model/builder.h"

akis_views akis_build_views(akis_builder *b, akis_node one, akis_node many, bool loads_data)
{
    (void)b, (void)one, (void)many, (void)loads_data; /* PLACEHOLDER */
    return (akis_views){0};
}

void akis_check_view_component(akis_builder *b, akis_node attributes)
{
    (void)b, (void)attributes; /* PLACEHOLDER */
}
