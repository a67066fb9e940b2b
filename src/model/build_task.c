/* A task's type and config, and the task that a fan-out or a cache has inside it. */
#include "base/text.h"
#include "model/builder.h"
#include "json/merge.h"
#include "json/write.h"

enum { SUBPROCESS_TYPE = 14 };

/* Members that are built into parts of the entry, and so are no part of a request. */
#define BUILT_MEMBERS "task errorBoundary sourceTask sourceMapping keyExpression"

static void build_used(akis_builder *b, akis_node task, const akis_task_type *outer,
                       akis_entry *entry);

static bool is_script(akis_node node)
{
    return yyjson_is_obj(node.value) || akis_is_script_path(node);
}

/* The config with its members spelt as the type spells them, laid over the type's defaults. A
 * task may be used from another domain, so its own is written down here. */
static akis_doc *tidy_config(const akis_builder *b, const akis_entry *entry, akis_node config)
{
    bool is_cache = entry->type == &akis_cache_aside_task;
    bool has_connection = akis_word_index(entry->type->members, AW_STR("connection")) >= 0 &&
                          akis_member(config, "connection").value;
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    aw_str rest = aw_str_of(entry->type->members), member;
    while (aw_str_next(&rest, ' ', &member) && member.size) {
        char *name = aw_str_dup(member);
        bool is_built =
            akis_word_index(BUILT_MEMBERS, member) >= 0 ||
            (is_cache && aw_str_is(member, "key") && is_script(akis_member(config, name)));
        akis_value *value = akis_get_loosely(config.value, name);
        if (!value && aw_str_is(member, "domain"))
            akis_put_string(&out, name, b->component->domain);
        else if (!value && aw_str_is(member, "timeoutSeconds") && has_connection)
            akis_put_json(&out, name, AW_STR("null")); /* The connection's, and not the default. */
        else if (!is_built)
            akis_put_value(&out, name, value);
        free(name);
    }
    if (is_cache) /* So that an input handler can shape the source's call. */
        akis_put_doc(&out, "sourceTask", entry->inner->config);
    akis_end_object(&out);

    akis_doc *given = akis_doc_take(&out),
             *defaults = akis_doc_of(aw_str_of(entry->type->defaults));
    akis_doc *tidy = akis_merge_docs(defaults, given, AKIS_NULL_IS_STORED);
    akis_doc_unref(given);
    akis_doc_unref(defaults);
    return tidy;
}

static void check_config(akis_builder *b, akis_node config, const akis_entry *entry)
{
    akis_doc *filled = nullptr;
    aw_error err;
    const akis_settings *settings = b->sources->settings;
    const akis_task_type *type = entry->type;
    if (!settings || !type->check)
        return;
    if (akis_settings_fill(settings, entry->config, &filled, &err) != AW_OK ||
        type->check(akis_doc_root(filled), &err) != AW_OK ||
        (type->check_reach &&
         type->check_reach(settings->connections, akis_doc_root(filled), &err) != AW_OK))
        akis_fault(config, "%s", err.message);
    akis_doc_unref(filled);
}

static void build_inner(akis_builder *b, akis_node config, const char *name, akis_entry *entry)
{
    if (!config.value)
        akis_fault(config, "needs a config with a \"%s\"", name);
    akis_node task = akis_required(config, name);
    entry->inner = akis_builder_alloc(b, 1, sizeof *entry->inner);
    build_used(b, task, entry->type, entry->inner);
    entry->inner->key = entry->inner->key ?: entry->inner->type->name;
}

static void build_parts(akis_builder *b, akis_node config, akis_entry *entry)
{
    if (entry->type == &akis_fan_out_task) {
        build_inner(b, config, "task", entry);
        entry->inner->boundary = akis_build_item_boundary(b, akis_member(config, "errorBoundary"));
    } else if (entry->type == &akis_cache_aside_task) {
        build_inner(b, config, "sourceTask", entry);
        akis_node key = akis_member(config, "key");
        entry->key_script =
            akis_build_script(b, akis_member(config, "keyExpression"), AKIS_HANDLER);
        if (!entry->key_script && is_script(key))
            entry->key_script = akis_build_script(b, key, AKIS_HANDLER);
        entry->source_mapping =
            akis_build_script(b, akis_member(config, "sourceMapping"), AKIS_OUTPUT_HANDLER);
    }
}

/* These rules also keep a task from containing itself. null after a fault. */
static const akis_task_type *read_type(akis_node node, const akis_task_type *outer)
{
    const akis_task_type *type = akis_task_type_find(akis_value_text(node.value));
    if (!type) {
        if (node.value)
            akis_fault(
                node,
                "is not a task type, such as \"http\" (6) or \"script\" (7); see docs/tasks.md");
    } else if (!type->supported) {
        akis_fault(node, "%s tasks (type %d) are not supported", type->name, type->number);
    } else if (type == outer || (outer && type == &akis_notification_task) ||
               (outer == &akis_cache_aside_task && !type->perform)) {
        akis_fault(node, "the task inside a %s task cannot be a %s task", outer->name, type->name);
    } else {
        return type;
    }
    return nullptr;
}

static void build_in_place(akis_builder *b, akis_node task, const akis_task_type *outer,
                           akis_entry *entry)
{
    akis_check_members(task, "key type config", "");
    akis_node config = akis_member(task, "config");
    const akis_task_type *type = read_type(akis_required(task, "type"), outer);
    if (!type)
        return;

    akis_node_is_object(config);
    akis_check_members(config, type->members, "");
    b->workflow->has_children |= type->number == SUBPROCESS_TYPE;
    entry->type = type;
    build_parts(b, config, entry);
    entry->config = akis_builder_keep(b, tidy_config(b, entry, config));
    check_config(b, config, entry);
}

static void build_reference(akis_builder *b, akis_node reference, const akis_task_type *outer,
                            akis_entry *entry)
{
    const akis_component *user = b->component,
                         *task = akis_build_reference(b, reference, AKIS_TASKS);
    if (!task)
        return;

    /* The task's own findings are given where it is loaded, and its paths start from there. */
    akis_report report = {};
    akis_reader reader = {.report = &report, .file = task->file};
    b->component = task;
    build_in_place(b, akis_member(akis_node_top(&reader, task->doc), "attributes"), outer, entry);
    b->component = user;
    aw_error err;
    if (akis_report_verdict(&report, AKIS_UNRESOLVED, &err) != AW_OK)
        akis_note(reference, akis_report_count(&report, AKIS_FAULT) ? AKIS_FAULT : AKIS_UNRESOLVED,
                  "the task \"%s\" is refused: %s", task->key, err.message);
    akis_report_free(&report);
    aw_arena_free(&reader.scratch);
}

static void build_used(akis_builder *b, akis_node task, const akis_task_type *outer,
                       akis_entry *entry)
{
    entry->type = &akis_script_task;
    entry->key = yyjson_get_str(akis_member(task, "key").value);
    if (!akis_node_is_object(task))
        entry->config = akis_builder_keep(b, tidy_config(b, entry, task));
    else if (akis_member(task, "type").value || akis_member(task, "config").value)
        build_in_place(b, task, outer, entry);
    else
        build_reference(b, task, outer, entry);
}

void akis_build_task(akis_builder *b, akis_node task, akis_entry *entry)
{
    build_in_place(b, task, nullptr, entry);
}

void akis_build_used_task(akis_builder *b, akis_node task, akis_entry *entry)
{
    build_used(b, task, nullptr, entry);
}
