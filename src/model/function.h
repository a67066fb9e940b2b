/* Custom functions and extensions: tasks that run for a request, and write no instance data. */
#pragma once

#include "model/component.h"
#include "model/entry.h"
#include "model/grants.h"
#include "model/shape.h"
#include "model/view.h"

typedef enum { AKIS_DOMAIN_SCOPE, AKIS_FLOW_SCOPE, AKIS_INSTANCE_SCOPE } akis_function_scope;
#define AKIS_FUNCTION_SCOPES "D F I"
#define AKIS_VERBS "GET POST PATCH DELETE"

typedef enum { AKIS_INPUT, AKIS_OUTPUT, AKIS_TARGET_COUNT } akis_function_target;
#define AKIS_TARGETS "input output"

typedef struct akis_function_cache {
    akis_program *key_script; /* Without it, an answer is kept for one caller's one request. */
    akis_program *generation_script;
    const char *generation_key;
    akis_value *headers, *header_prefixes; /* Arrays of names, or null. */
    int64_t ttl_ms;
    bool bypasses; /* A failure of the cache is not the call's. */
} akis_function_cache;

typedef struct akis_function {
    akis_task_list tasks;
    const char *slot; /* Its key in camel case. */
    akis_value *labels;

    /* Of a function. */
    akis_function_scope scope;
    unsigned verbs; /* A bit for each of AKIS_VERBS. */
    akis_grants roles;
    akis_program *output;
    bool is_raw;
    akis_shapes schemas[AKIS_TARGET_COUNT];
    akis_views views[AKIS_TARGET_COUNT];
    const akis_function_cache *cache;

    /* Of an extension. */
    bool is_global, on_request;
    unsigned reads; /* 1 for one instance, 2 for lists, or both. */
} akis_function;

/* For the attributes of a function's or an extension's component. */
const akis_function *akis_build_function(akis_builder *b, akis_node attributes);

/* A workflow's list of functions or of extensions, which are resolved when they are used. */
typedef struct akis_references {
    akis_reference *items;
    size_t count;
} akis_references;

akis_references akis_build_references(akis_builder *b, akis_node list, akis_component_kind kind);

/* The one with that key, in any case, or null. */
const akis_reference *akis_reference_to(akis_references references, aw_str key);
