/* The JSON Schemas that a definition names. */
#pragma once

#include "model/node.h"
#include "script/script.h"
#include "json/schema.h"

typedef struct akis_shape {
    const char *key, *type; /* Its component's; or else the key of the one that it stands in. */
    akis_value *labels;
    akis_value *source; /* The JSON Schema as it was written. */
    akis_doc *doc;      /* That holds it. */
    const akis_schema *schema;
} akis_shape;

typedef struct akis_shape_choice {
    akis_program *rule;
    const akis_shape *shape;
} akis_shape_choice;

/* Of these the first whose rule holds applies. */
typedef struct akis_shapes {
    akis_shape_choice *items;
    size_t count;
} akis_shapes;

/* From a reference, a schema in place, or the path of a .json file. null if the node is absent. */
const akis_shape *akis_build_shape(akis_builder *b, akis_node node);

/* `one` is a schema, or a list of choices. So is `many`, which wins. Either may be absent. */
akis_shapes akis_build_shapes(akis_builder *b, akis_node one, akis_node many);

/* For the attributes of a schema's component. */
void akis_check_schema_component(akis_builder *b, akis_node attributes);
