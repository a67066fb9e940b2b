#include "base/text.h"
#include "model/builder.h"
#include "json/merge.h"
#include "json/write.h"

/* The config with its members spelt as the type spells them, laid over the type's defaults. */
static akis_doc *tidy_config(const akis_task_type *type, akis_value *config)
{
    aw_buf out = {0};
    akis_begin_object(&out, NULL);
    aw_str rest = aw_str_of(type->members), member;
    while (aw_str_next(&rest, ' ', &member) && member.size) {
        char *name = aw_str_dup(member);
        akis_put_value(&out, name, akis_get_loosely(config, name));
        free(name);
    }
    akis_end_object(&out);

    akis_doc *given = akis_doc_take(&out), *defaults = akis_doc_of(aw_str_of(type->defaults));
    akis_doc *tidy = akis_merge(defaults, akis_doc_root(given), AKIS_NULL_IS_STORED);
    akis_doc_unref(given);
    akis_doc_unref(defaults);
    return tidy;
}

static void check_config(akis_builder *b, akis_node config, const akis_entry *entry)
{
    akis_doc *filled = NULL;
    aw_error err;
    if (!b->sources->settings || !entry->type->check)
        return;
    if (akis_settings_fill(b->sources->settings, entry->config, &filled, &err) != AW_OK ||
        entry->type->check(akis_doc_root(filled), &err) != AW_OK)
        akis_fault(config, "%s", err.message);
    akis_doc_unref(filled);
}

void akis_build_task(akis_builder *b, akis_node task, akis_entry *entry)
{
    akis_check_members(task, "key type config", "");
    akis_node type = akis_required(task, "type"), config = akis_member(task, "config");
    const akis_task_type *found = akis_task_type_find(akis_value_text(type.value));
    if (type.value && !found)
        akis_fault(type, "is not a task type; Akis runs \"http\" (6) and \"script\" (7)");
    else if (found && !found->supported)
        akis_fault(type, "%s tasks (type %d) are not supported", found->name, found->number);
    if (!found || !found->supported)
        return;

    akis_node_is_object(config);
    akis_check_members(config, found->members, "");
    entry->type = found;
    entry->config = akis_builder_keep(b, tidy_config(found, config.value));
    check_config(b, config, entry);
}

static void build_reference(akis_builder *b, akis_node reference, akis_entry *entry)
{
    const akis_component *task = akis_build_reference(b, reference, AKIS_TASKS);
    if (!task)
        return;

    /* The task's own findings are given where it is loaded. */
    akis_report report = {0};
    akis_reader reader = {.report = &report, .file = task->file};
    akis_build_task(b, akis_member(akis_node_top(&reader, task->doc), "attributes"), entry);
    aw_error err;
    if (akis_report_verdict(&report, AKIS_FAULT, &err) != AW_OK)
        akis_fault(reference, "the task \"%s\" is refused: %s", task->key, err.message);
    akis_report_free(&report);
    aw_arena_free(&reader.scratch);
}

static const char *read_variable_key(akis_node node)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    const char *name = akis_node_string(node);
    size_t size = name ? strspn(name, allowed) : 0;
    if (name && (!size || name[size] || size > AKIS_MAX_KEY_BYTES || *name <= '9'))
        akis_fault(node, "\"%s\" must be letters, digits and underscores, with no digit first",
                   name);
    return name;
}

/* A task without a key goes by the name of its script, or else of its type. */
static const char *default_key(akis_builder *b, akis_node mapping, const akis_entry *entry)
{
    if (!akis_is_script_path(mapping))
        return entry->type->name;
    const char *path = yyjson_get_str(mapping.value), *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    return aw_arena_dup(&b->workflow->arena, (aw_str){name, (size_t)(strrchr(name, '.') - name)});
}

static void build_entry(akis_builder *b, akis_node node, akis_entry *entry)
{
    akis_check_members(node, "order task mapping variableKey", "errorBoundary input output");
    akis_node task = akis_member(node, "task"), mapping = akis_member(node, "mapping");
    entry->order = akis_node_int(akis_member(node, "order"), 0, INT32_MAX, entry->order);
    entry->type = &akis_script_task;
    size_t faults = b->reader.faults;
    entry->mapping = akis_build_task_mapping(b, mapping);

    if (!akis_node_is_object(task))
        entry->config = akis_builder_keep(b, tidy_config(entry->type, NULL));
    else if (akis_member(task, "type").value || akis_member(task, "config").value)
        akis_build_task(b, task, entry);
    else
        build_reference(b, task, entry);
    if (!task.value && !mapping.value)
        akis_fault(node, "needs a task or a mapping");
    const char *required = entry->type->required;
    if (required && !yyjson_get_len(akis_get(akis_doc_root(entry->config), required)) &&
        !akis_exports(entry->mapping, AKIS_INPUT_HANDLER) && b->reader.faults == faults)
        akis_fault(task, "has no %s, and no inputHandler to set one", required);

    const char *key = yyjson_get_str(akis_member(task, "key").value);
    entry->key = key ?: default_key(b, mapping, entry);
    entry->slot = read_variable_key(akis_member(node, "variableKey"));
    b->workflow->has_children |= entry->type->number == 14; /* PLACEHOLDER: within a fan-out too. */
    if (!entry->slot && key)
        entry->slot = akis_camel_case(&b->workflow->arena, key);
}

static int compare_entries(const void *a, const void *b)
{
    const akis_entry *x = *(const akis_entry *const *)a, *y = *(const akis_entry *const *)b;
    return (x->order > y->order) - (x->order < y->order) ?: (x > y) - (x < y);
}

akis_task_list akis_build_tasks(akis_builder *b, akis_node list)
{
    size_t count;
    akis_node *nodes = akis_node_items(list, &count);
    aw_arena *scratch = &b->reader.scratch;
    akis_entry *written = aw_arena_alloc(scratch, count * sizeof *written);
    akis_entry **sorted = aw_arena_alloc(scratch, count * sizeof(akis_entry *));
    aw_map slots = {0};
    for (size_t i = 0; i < count; i++) {
        akis_entry *entry = sorted[i] = &written[i];
        entry->order = (int64_t)i + 1;
        if (akis_node_is_object(nodes[i]))
            build_entry(b, nodes[i], entry);
        if (!entry->slot)
            continue;
        aw_str place = aw_str_of(aw_arena_printf(scratch, "%d %s", (int)entry->order, entry->slot));
        if (aw_map_get(&slots, place))
            akis_fault(nodes[i],
                       "another task of the same order also answers to the slot \"%s\"; "
                       "give one a variableKey",
                       entry->slot);
        aw_map_put(&slots, place, entry);
    }
    aw_map_free(&slots);

    qsort(sorted, count, sizeof(akis_entry *), compare_entries);
    akis_task_list tasks = {akis_builder_alloc(b, count, sizeof(akis_entry)), count};
    for (size_t i = 0; i < count; i++)
        tasks.entries[i] = *sorted[i];
    return tasks;
}

akis_task_list akis_build_lone_task(akis_builder *b, akis_node entry)
{
    if (!akis_node_is_object(entry))
        return (akis_task_list){0};
    akis_task_list list = {akis_builder_alloc(b, 1, sizeof(akis_entry)), 1};
    build_entry(b, entry, list.entries);
    return list;
}
