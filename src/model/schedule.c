#include "model/builder.h"

const akis_schedule *akis_build_schedule(akis_builder *b, akis_node node)
{
    (void)b; /* PLACEHOLDER */
    if (node.value)
        akis_fault(node, "\"schedule\" is not supported");
    return NULL;
}
