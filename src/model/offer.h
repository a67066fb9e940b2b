/* Which views, functions and extensions a workflow offers. What takes the catalog may suspend. */
#pragma once

#include "model/catalog.h"

/* A wizard shows the view of its one transition, if that has one. */
akis_views akis_state_views(const akis_state *state);

/* The function that `wanted` means for an instance of `workflow`, whose list pins the version, or
 * for the domain if that is null. AKIS_WRONG_SCOPE if it cannot be called there. */
int akis_find_function(akis_catalog *catalog, const akis_workflow *workflow, akis_reference wanted,
                       const akis_workflow **function, aw_error *err);

/* False if no read of its instances runs an extension. Never suspends. */
bool akis_may_extend(const akis_catalog *catalog, const akis_workflow *workflow);

typedef struct akis_extension_wish {
    aw_str names;    /* Between commas. */
    unsigned read;   /* As in akis_function. */
    bool only_named; /* Not those that run unasked. */
} akis_extension_wish;

/* Adds the extensions that run for a read, the global ones first. It fails for one that is wanted
 * but cannot run. */
int akis_choose_extensions(akis_catalog *catalog, const akis_workflow *workflow,
                           const akis_extension_wish *wish, akis_workflows *chosen, aw_error *err);
