/* A task, where a workflow, a function or an extension uses it. */
#pragma once

#include "model/boundary.h"
#include "script/script.h"
#include "tasks/task.h"

typedef struct akis_entry {
    const char *key;  /* Names it in history and incidents. */
    const char *slot; /* Its name in `context.taskResponse`, or NULL. */
    int64_t order;
    const akis_task_type *type;
    akis_doc *config;
    akis_program *mapping;
} akis_entry;

/* In ascending order. Entries of equal order run together. */
typedef struct akis_task_list {
    akis_entry *entries;
    size_t count;
} akis_task_list;

akis_task_list akis_build_tasks(akis_builder *b, akis_node list);

/* The same for one entry that stands alone. */
akis_task_list akis_build_lone_task(akis_builder *b, akis_node entry);

/* For the attributes of a task's component. */
void akis_build_task(akis_builder *b, akis_node task, akis_entry *entry);
