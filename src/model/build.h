/* From a component to a workflow. */
#pragma once

#include "model/commons.h"
#include "model/component.h"
#include "model/workflow.h"
#include "json/settings.h"

/* Where a component's scripts and referenced components come from. */
typedef struct akis_sources {
    /* AW_NOT_FOUND if there is no such file. The text stays valid while the build lasts. */
    int (*read)(void *arg, const char *path, aw_str *text, aw_error *err);
    const akis_component *(*find)(void *arg, akis_component_kind kind,
                                  const akis_reference *reference);
    void *arg;

    akis_scripts *scripts;
    akis_commons *commons;
    const akis_settings *settings; /* To check placeholders against. null checks no config. */
} akis_sources;

/* Checks a component of any kind, and adds all that is wrong to `report`. Gives a workflow,
 * a function or an extension that can run, and null for all else. Never suspends. */
akis_workflow *akis_build(const akis_component *component, const akis_sources *sources,
                          akis_report *report);

/* Builds again, from its bundle alone, a workflow that was built before. */
int akis_rebuild(akis_doc *bundle, akis_scripts *scripts, akis_commons *commons,
                 akis_workflow **workflow, aw_error *err);
