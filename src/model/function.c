#include "base/text.h"
#include "model/builder.h"

#define BUILT_IN                                                                                   \
    "state data view schema master catalog tasks authorize extensions permissions "                \
    "instance-correlation actions file human-task"

enum { GET_BIT = 1, ALL_VERBS = 15, DEFAULT_TTL_SECONDS = 24 * 3600 };

static akis_value *read_header_names(akis_node list)
{
    size_t count;
    akis_node *names = akis_node_items(list, &count);
    for (size_t i = 0; i < count; i++) {
        const char *name = akis_node_string(names[i]);
        if (name && !aw_http_is_token(aw_str_of(name)))
            akis_fault(names[i], "\"%s\" is not a header's name", name);
    }
    return list.value;
}

static const akis_function_cache *build_cache(akis_builder *b, akis_node node)
{
    if (!akis_node_is_object(node))
        return nullptr;
    akis_check_members(node,
                       "key keyExpression ttlInSeconds storeName consistency bypassOnCacheError "
                       "varyByHeaders varyByHeaderPrefixes generationKey generationKeyExpression",
                       "");
    /* There is one store, which is consistent, and in it each function has keys of its own. */
    akis_node_string(akis_member(node, "key"));
    akis_node_string(akis_member(node, "storeName"));
    akis_node_word(akis_member(node, "consistency"), "Eventual Strong", 0);

    akis_function_cache *cache = akis_builder_alloc(b, 1, sizeof *cache);
    cache->key_script = akis_build_script(b, akis_member(node, "keyExpression"), AKIS_HANDLER);
    cache->generation_script =
        akis_build_script(b, akis_member(node, "generationKeyExpression"), AKIS_HANDLER);
    cache->generation_key = akis_node_string(akis_member(node, "generationKey"));
    cache->headers = read_header_names(akis_member(node, "varyByHeaders"));
    cache->header_prefixes = read_header_names(akis_member(node, "varyByHeaderPrefixes"));

    /* Callers choose the keys, so entries that never expired would fill the disk. */
    int64_t seconds = akis_node_int(akis_member(node, "ttlInSeconds"), INT32_MIN, INT32_MAX, 0);
    cache->ttl_ms = 1000 * (seconds > 0 ? seconds : DEFAULT_TTL_SECONDS);
    akis_node bypass = akis_member(node, "bypassOnCacheError");
    cache->bypasses = !bypass.value || akis_node_bool(bypass);
    return cache;
}

static unsigned read_verbs(akis_node list)
{
    size_t count;
    akis_node *names = akis_node_items(list, &count);
    unsigned verbs = 0;
    for (size_t i = 0; i < count; i++)
        verbs |= 1U << akis_node_word(names[i], AKIS_VERBS, 0);
    return verbs ?: ALL_VERBS;
}

static akis_shapes build_schema_slot(akis_builder *b, akis_node slot)
{
    akis_node list = akis_member(slot, "schemas");
    return akis_build_shapes(b, list.value ? list : slot,
                             (akis_node){slot.reader, nullptr, slot.path});
}

static void build_contract(akis_builder *b, akis_node node, akis_function *function)
{
    akis_node input = akis_member(node, "inputSchema"), none = {node.reader, nullptr, node.path};
    function->verbs = read_verbs(akis_member(node, "verbs"));
    function->schemas[AKIS_INPUT] = build_schema_slot(b, input);
    function->schemas[AKIS_OUTPUT] = build_schema_slot(b, akis_member(node, "outputSchema"));
    function->views[AKIS_INPUT] = akis_build_views(b, akis_member(node, "inputView"), none, false);
    function->views[AKIS_OUTPUT] =
        akis_build_views(b, akis_member(node, "outputView"), none, false);
    if (input.value && function->verbs == GET_BIT)
        akis_fault(input, "checks a body, but the function's only verb is GET");
}

static void build_work(akis_builder *b, akis_node node, akis_function *function)
{
    akis_node one = akis_member(node, "task"), output = akis_member(node, "output");
    function->tasks = akis_build_tasks(b, akis_member(node, "onExecutionTasks"));
    if (one.value && function->tasks.count)
        akis_note(one, AKIS_WARNING, "is ignored, because there are onExecutionTasks");
    else if (one.value)
        function->tasks = akis_build_lone_task(b, one);

    size_t faults = b->reader.faults;
    function->output = akis_build_script(b, output, AKIS_OUTPUT_HANDLER);
    if (function->output || b->reader.faults > faults)
        return;
    if (function->tasks.count > 1)
        akis_fault(node, "needs an output script, to make one result of its tasks");
    else if (!function->tasks.count && !one.value)
        akis_fault(node, "needs a task, onExecutionTasks or an output script");
}

static void build_custom(akis_builder *b, akis_node node, akis_function *function)
{
    akis_check_members(node,
                       "scope task onExecutionTasks output rawResponse verbs inputSchema "
                       "outputSchema inputView outputView cache roles labels",
                       "executionLog");
    if (akis_word_index(BUILT_IN, aw_str_of(b->component->key)) >= 0)
        akis_note(node, AKIS_WARNING, "the built-in function \"%s\" hides this one",
                  b->component->key);
    function->scope =
        (akis_function_scope)akis_node_word(akis_required(node, "scope"), AKIS_FUNCTION_SCOPES, 0);
    function->roles = akis_build_grants(b, akis_member(node, "roles"));
    function->is_raw = akis_node_bool(akis_member(node, "rawResponse"));
    function->cache = build_cache(b, akis_member(node, "cache"));
    build_contract(b, node, function);
    build_work(b, node, function);
}

static void build_extension(akis_builder *b, akis_node node, akis_function *extension)
{
    enum { GLOBAL = 1, GLOBAL_ON_REQUEST, LISTED, LISTED_ON_REQUEST };
    akis_check_members(node, "type scope task labels", "");
    int type =
        akis_node_enum(akis_required(node, "type"),
                       " Global GlobalAndRequested DefinedFlows DefinedFlowAndRequested", LISTED);
    extension->is_global = type == GLOBAL || type == GLOBAL_ON_REQUEST;
    extension->on_request = type == GLOBAL_ON_REQUEST || type == LISTED_ON_REQUEST;
    extension->reads = (unsigned)akis_node_enum(akis_required(node, "scope"),
                                                " GetInstance GetAllInstances Everywhere", 0);
    akis_node task = akis_required(node, "task");
    if (task.value)
        extension->tasks = akis_build_lone_task(b, task);
}

const akis_function *akis_build_function(akis_builder *b, akis_node attributes)
{
    akis_function *function = akis_builder_alloc(b, 1, sizeof *function);
    function->slot = akis_camel_case(&b->workflow->arena, b->component->key);
    function->labels = akis_member(attributes, "labels").value;
    (b->component->kind == AKIS_FUNCTIONS ? build_custom : build_extension)(b, attributes,
                                                                            function);
    return function;
}

akis_references akis_build_references(akis_builder *b, akis_node list, akis_component_kind kind)
{
    size_t count;
    akis_node *nodes = akis_node_items(list, &count);
    akis_references references = {.items = akis_builder_alloc(b, count, sizeof(akis_reference))};
    for (size_t i = 0; i < count; i++) {
        akis_reference reference = akis_read_reference(b, nodes[i], kind);
        if (reference.key && akis_reference_to(references, aw_str_of(reference.key)))
            akis_note(nodes[i], AKIS_WARNING, "is ignored, because \"%s\" is listed already",
                      reference.key);
        else if (reference.key)
            references.items[references.count++] = reference;
    }
    return references;
}

const akis_reference *akis_reference_to(akis_references references, aw_str key)
{
    for (size_t i = 0; i < references.count; i++) {
        if (aw_str_is(key, references.items[i].key))
            return &references.items[i];
    }
    return nullptr;
}
