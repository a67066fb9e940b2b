/* From a component to a workflow. */
#pragma once

#include "model/component.h"
#include "model/workflow.h"
#include "json/settings.h"

/* Where a component's scripts and referenced tasks come from. */
typedef struct akis_sources {
    /* AW_NOT_FOUND if there is no such file. The text stays valid while the build lasts. */
    int (*read)(void *arg, const char *path, aw_str *text, aw_error *err);
    const akis_component *(*task)(void *arg, const char *domain, const char *key,
                                  const char *version);
    void *arg;

    akis_scripts *scripts;
    const akis_settings *settings; /* To check placeholders against. NULL checks no config. */
} akis_sources;

/* Checks a component of any kind, and adds all that is wrong to `report`. Gives the workflow if it
 * is one and can run, else NULL. Never suspends. */
akis_workflow *akis_build(const akis_component *component, const akis_sources *sources,
                          akis_report *report);

/* Builds again, from its bundle alone, a workflow that was built before. */
int akis_rebuild(akis_doc *bundle, akis_scripts *scripts, akis_workflow **workflow, aw_error *err);
