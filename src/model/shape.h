/* The JSON Schemas that a definition names. */
#pragma once

#include "model/node.h"
#include "script/script.h"

typedef struct akis_shape {
    const char *key;
    akis_value *source; /* The JSON Schema as it was written. */
} akis_shape;

/* Of these the first whose rule holds applies. */
typedef struct akis_shapes {
    struct akis_shape_choice *items;
    size_t count;
} akis_shapes;

/* NULL if the node is absent. */
const akis_shape *akis_build_shape(akis_builder *b, akis_node node);

/* `one` is a schema, or a list of choices. So is `many`, which wins. Either may be absent. */
akis_shapes akis_build_shapes(akis_builder *b, akis_node one, akis_node many);

/* For the attributes of a schema's component. */
void akis_check_schema_component(akis_builder *b, akis_node attributes);
