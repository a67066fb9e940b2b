#include "model/builder.h"

const akis_function *akis_build_function(akis_builder *b, akis_node attributes)
{
    (void)b; /* PLACEHOLDER */
    akis_fault(attributes, "functions and extensions are not supported");
    return NULL;
}

akis_references akis_build_references(akis_builder *b, akis_node list, akis_component_kind kind)
{
    akis_references references;
    akis_node *nodes = akis_node_items(list, &references.count);
    references.items = akis_builder_alloc(b, references.count, sizeof(akis_reference));
    for (size_t i = 0; i < references.count; i++)
        references.items[i] = akis_read_reference(b, nodes[i], kind);
    return references;
}
