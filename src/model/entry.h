/* A task, where a workflow, a function or an extension uses it. */
#pragma once

#include "model/boundary.h"
#include "script/script.h"
#include "tasks/task.h"

typedef struct akis_entry {
    const char *key;  /* Names it in history and incidents. */
    const char *slot; /* Its name in `context.taskResponse`, or null. */
    int64_t order;
    const akis_task_type *type;
    akis_doc *config;
    akis_program *mapping;
    const akis_boundary *boundary;

    struct akis_entry *compensation;
    bool at_most_once; /* For a fan-out it is set in `inner`. */
    bool is_tracked; /* It, or its fan-out, has either: so it matters whether it had its effect. */

    /* A cache's source; or what a fan-out runs for each item, with the fan-out's mapping. */
    struct akis_entry *inner;
    akis_program *key_script, *source_mapping; /* Of a cache. */
} akis_entry;

/* In ascending order. Entries of equal order run together. */
typedef struct akis_task_list {
    akis_entry *entries;
    size_t count;
} akis_task_list;

akis_task_list akis_build_tasks(akis_builder *b, akis_node list);

/* The same for one entry that stands alone. */
akis_task_list akis_build_lone_task(akis_builder *b, akis_node entry);

/* build_task.c. For the attributes of a task's component. */
void akis_build_task(akis_builder *b, akis_node task, akis_entry *entry);

/* For an entry's `task`: a reference, a task in place, or nothing for a script task. */
void akis_build_used_task(akis_builder *b, akis_node task, akis_entry *entry);

/* Whether it reaches outside by itself, whatever its scripts do. */
static inline bool akis_entry_calls(const akis_entry *entry)
{
    return entry->type->perform || entry->inner;
}

static inline bool akis_entry_waits(const akis_entry *entry)
{
    return akis_entry_calls(entry) || (entry->mapping && entry->mapping->waits);
}

/* How many entries from `first` on have its order. */
static inline size_t akis_group_size(akis_task_list list, size_t first)
{
    size_t end = first;
    while (end < list.count && list.entries[end].order == list.entries[first].order)
        end++;
    return end - first;
}
