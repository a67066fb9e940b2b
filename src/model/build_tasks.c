/* Lists of entries: each a task, with the script and the boundary that go with it. */
#include "base/text.h"
#include "model/builder.h"
#include "tasks/notification.h"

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

static bool exports_for_items(const akis_program *mapping)
{
    return akis_exports(mapping, AKIS_ITEM_SELECTOR) ||
           akis_exports(mapping, AKIS_ITEM_INPUT_HANDLER) ||
           akis_exports(mapping, AKIS_ITEM_OUTPUT_HANDLER);
}

static bool exports_for_channels(const akis_program *mapping)
{
    return akis_exports(mapping, AKIS_CHANNEL_HANDLER) || akis_exports(mapping, AKIS_ENRICH);
}

static akis_program *build_mapping(akis_builder *b, akis_node node)
{
    akis_program *program = akis_build_any_script(b, node);
    if (program && !program->exports[AKIS_INPUT_HANDLER] &&
        !program->exports[AKIS_OUTPUT_HANDLER] && !program->exports[AKIS_ERROR_HANDLER] &&
        !exports_for_items(program) && !exports_for_channels(program))
        akis_fault(node, "the script must export inputHandler, outputHandler or errorHandler");
    return program;
}

/* What the config leaves open needs a handler that can fill it in. */
static void check_complete(akis_node task, const akis_entry *entry, const akis_program *mapping,
                           akis_handler shaper)
{
    if (akis_exports(mapping, shaper))
        return;
    for (; entry; entry = entry->inner) {
        akis_value *config = akis_doc_root(entry->config);
        bool is_implied = entry->key_script || akis_get(config, "connection");
        aw_str rest = aw_str_of(is_implied ? nullptr : entry->type->required);
        for (aw_str name; aw_str_next(&rest, ' ', &name);) {
            if (!yyjson_get_len(yyjson_obj_getn(config, name.data, name.size)))
                akis_fault(task, "has no %.*s, and no %.*s to set one", AW_STR_ARG(name),
                           AW_STR_ARG(akis_word_at(AKIS_HANDLERS, shaper)));
        }
    }
}

static void check_fan_out(akis_node task, const akis_entry *entry)
{
    bool has_path = akis_get(akis_doc_root(entry->config), "itemsPath") != nullptr;
    if (has_path == akis_exports(entry->mapping, AKIS_ITEM_SELECTOR))
        akis_fault(task, "needs exactly one of itemsPath and a mapping that exports itemSelector");
    if (!akis_entry_calls(entry->inner) &&
        !akis_exports(entry->mapping, AKIS_ITEM_OUTPUT_HANDLER) &&
        !akis_exports(entry->mapping, AKIS_ITEM_INPUT_HANDLER))
        akis_fault(task,
                   "runs a script for each item, so its mapping must export itemOutputHandler");
    check_complete(task, entry->inner, entry->mapping, AKIS_ITEM_INPUT_HANDLER);
}

static void check_channels(akis_node task, const akis_entry *entry)
{
    AKIS_JSON_EACH_ITEM(channel, akis_get(akis_doc_root(entry->config), "channels")) {
        if (!aw_str_is(akis_value_str(channel), AKIS_STATE_CHANNEL) &&
            !akis_exports(entry->mapping, AKIS_CHANNEL_HANDLER))
            akis_fault(task, "has the channel \"%s\", so its mapping must export channelHandler",
                       yyjson_get_str(channel));
    }
}

static void check_entry(akis_node node, const akis_entry *entry)
{
    akis_node task = akis_member(node, "task"), mapping = akis_member(node, "mapping");
    if (!task.value && !mapping.value)
        akis_fault(node, "needs a task or a mapping");
    else if (entry->type != &akis_notification_task && exports_for_channels(entry->mapping))
        akis_fault(mapping, "channelHandler and enrichAsync are only for notifications");
    else if (entry->type == &akis_fan_out_task)
        check_fan_out(task, entry);
    else if (exports_for_items(entry->mapping))
        akis_fault(mapping, "itemSelector and the item handlers are only for a fan-out task");
    else if (entry->type == &akis_notification_task)
        check_channels(task, entry);
    else
        check_complete(task, entry, entry->mapping, AKIS_INPUT_HANDLER);
}

/* Both features keep their records in an instance's history. */
static bool has_history(const akis_builder *b, akis_node feature)
{
    if (b->component->kind != AKIS_FLOWS)
        akis_fault(feature, "is only for workflows: a function or an extension keeps no record");
    else if (b->workflow->forgets)
        akis_fault(feature, "is not allowed with \"history\": \"none\"");
    return b->component->kind == AKIS_FLOWS && !b->workflow->forgets;
}

static bool only_reads(const akis_task_type *type)
{
    return type == &akis_data_task || type == &akis_list_task || type == &akis_instance_task ||
           type == &akis_cache_aside_task;
}

/* The entry that makes the calls. */
static akis_entry *sender_of(akis_entry *entry)
{
    return entry->type == &akis_fan_out_task ? entry->inner : entry;
}

static void read_at_most_once(const akis_builder *b, akis_node node, akis_entry *entry,
                              bool is_whole)
{
    akis_entry *sender = sender_of(entry);
    sender->at_most_once = akis_node_bool(node) && has_history(b, node);
    if (sender->at_most_once && only_reads(sender->type))
        akis_fault(node, "means nothing for a %s task, which only reads", sender->type->name);
    else if (sender->at_most_once && sender->type == &akis_notification_task)
        akis_fault(node, "cannot hold for a notification, which is sent until it is taken");
    else if (sender->at_most_once && is_whole && !akis_entry_waits(sender))
        akis_fault(node, "means nothing for a script that does not fetch");
}

/* Inside the task they would only earn a warning, and promise what nothing keeps. */
static void refuse_misplaced(akis_node task)
{
    static const char *const names[] = {"atMostOnce", "compensate"};
    akis_node config = akis_member(task, "config");
    for (size_t i = 0; i < AW_COUNT(names); i++) {
        akis_node found = akis_member(akis_member(task, names[i]).value ? task : config, names[i]);
        if (found.value)
            akis_fault(found, "belongs in the entry, beside its \"task\"");
    }
    if (config.value)
        refuse_misplaced(akis_member(config, "task"));
}

static void build_entry(akis_builder *b, akis_node node, bool compensates, akis_entry *entry);

static void build_compensation(akis_builder *b, akis_node node, akis_entry *entry)
{
    if (!akis_node_is_object(node) || !has_history(b, node))
        return;
    akis_entry *compensation = akis_builder_alloc(b, 1, sizeof *compensation);
    compensation->order = entry->order;
    build_entry(b, node, true, compensation);
    entry->compensation = compensation;
    b->workflow->compensates = true;
}

static void build_entry(akis_builder *b, akis_node node, bool compensates, akis_entry *entry)
{
    akis_check_members(node, "order task mapping variableKey errorBoundary atMostOnce compensate",
                       "input output");
    akis_node mapping = akis_member(node, "mapping");
    entry->order = akis_node_int(akis_member(node, "order"), 0, INT32_MAX, entry->order);
    size_t faults = node.reader->faults;
    entry->mapping = build_mapping(b, mapping);
    akis_build_used_task(b, akis_member(node, "task"), entry);
    if (entry->type == &akis_fan_out_task)
        entry->inner->mapping = entry->mapping;
    if (node.reader->faults == faults)
        check_entry(node, entry);
    refuse_misplaced(akis_member(node, "task"));
    read_at_most_once(b, akis_member(node, "atMostOnce"), entry, node.reader->faults == faults);

    akis_node undo = akis_member(node, "compensate");
    if (compensates && undo.value)
        akis_fault(undo, "a compensation cannot have one of its own");
    else
        build_compensation(b, undo, entry);
    akis_entry *sender = sender_of(entry);
    entry->is_tracked = sender->is_tracked = entry->compensation || sender->at_most_once;

    entry->boundary = (compensates ? akis_build_compensation_boundary
                                   : akis_build_boundary)(b, akis_member(node, "errorBoundary"));
    entry->slot = read_variable_key(akis_member(node, "variableKey"));
    if (!entry->slot && entry->key)
        entry->slot = akis_camel_case(&b->workflow->arena, entry->key);
    entry->key = entry->key ?: default_key(b, mapping, entry);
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
    aw_map slots = {};
    for (size_t i = 0; i < count; i++) {
        akis_entry *entry = sorted[i] = &written[i];
        entry->order = (int64_t)i + 1;
        if (akis_node_is_object(nodes[i]))
            build_entry(b, nodes[i], false, entry);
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
        return (akis_task_list){};
    akis_task_list list = {akis_builder_alloc(b, 1, sizeof(akis_entry)), 1};
    build_entry(b, entry, false, list.entries);
    return list;
}
