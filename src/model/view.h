/* Views, which Akis selects and hands out but never interprets. */
#pragma once

#include "model/node.h"
#include "script/script.h"

#define AKIS_VIEW_TYPES " Json Html Markdown DeepLink Http Urn" /* None is 0. */

typedef struct akis_view {
    const char *key; /* May be null for one that is written in place. */
    int type;
    akis_value *content, *labels;
    const char *display, *renderer;
    akis_value *modes; /* `display`, if that is an object. */
    size_t bytes;      /* No less than it takes to write. */
} akis_view;

typedef struct akis_view_choice {
    akis_program *rule;
    bool loads_data;
    akis_value *extensions; /* Names, or null. */
    akis_view view;
} akis_view_choice;

/* Of these the first whose rule holds applies. */
typedef struct akis_views {
    akis_view_choice *items;
    size_t count;
} akis_views;

/* `many` wins over `one`; either may be absent. `loads_data` is the default of that member. */
akis_views akis_build_views(akis_builder *b, akis_node one, akis_node many, bool loads_data);

/* For the attributes of a view's component. */
void akis_check_view_component(akis_builder *b, akis_node attributes);
