/* Custom functions and extensions: tasks that run for a request, and store nothing. */
#pragma once

#include "model/component.h"
#include "model/entry.h"
#include "model/grants.h"

typedef struct akis_function {
    akis_task_list tasks;
    akis_grants roles;
} akis_function;

/* For the attributes of a function's or an extension's component. */
const akis_function *akis_build_function(akis_builder *b, akis_node attributes);

/* A workflow's list of functions or of extensions, which are resolved when they are used. */
typedef struct akis_references {
    akis_reference *items;
    size_t count;
} akis_references;

akis_references akis_build_references(akis_builder *b, akis_node list, akis_component_kind kind);
