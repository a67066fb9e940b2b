/* A folder of definitions. It is read with blocking calls, so only while the server starts. */
#pragma once

#include "base/limits.h"
#include "model/component.h"

typedef struct akis_project akis_project;

/* Visits the .json files below `folder` in the order of their paths, but for those in dot-folders
 * and node_modules. What cannot be read goes into `report`, unless that is null. */
void akis_each_json_file(const char *folder, void (*visit)(void *arg, const char *file), void *arg,
                         akis_report *report);

/* Finds the components below `folder`, in the order of their paths, and gives each to `add`, which
 * takes it over. A file that cannot be read goes into `report`. */
int akis_project_open(const char *folder, const akis_limits *limits,
                      void (*add)(void *arg, akis_project *project, akis_component *component),
                      void *arg, akis_report *report, akis_project **project, aw_error *err);

/* A file below the folder. Each is read once: the text stays the same for the project's life. */
int akis_project_read(akis_project *project, const char *path, aw_str *text, aw_error *err);

void akis_project_free(akis_project *project);
