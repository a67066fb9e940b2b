#include "base/error.h"
#include "base/text.h"
#include "model/builder.h"

enum {
    TIMEOUT_PRIORITY = 0, /* Ahead of any that can be written. */
    DEFAULT_PRIORITY = 100,
    CATCH_ALL_PRIORITY = 999,
    DEFAULT_RETRIES = 3,
    DEFAULT_FIRST_MS = 1000,
    DEFAULT_MAX_MS = 5 * 60 * 1000,
    DEFAULT_MULTIPLIER = 2,
};

static akis_filter build_filter(akis_builder *b, akis_node list)
{
    size_t count;
    akis_node *items = akis_node_items(list, &count);
    akis_filter filter = {akis_builder_alloc(b, count, sizeof(char *)), 0};
    bool has_wildcard = false;
    for (size_t i = 0; i < count; i++) {
        aw_str name = aw_str_trim(akis_value_text(items[i].value));
        has_wildcard |= aw_str_is(name, "*");
        if (name.size)
            filter.names[filter.count++] = aw_arena_dup(&b->workflow->arena, name);
        else
            akis_fault(items[i], "must be text that is not blank");
    }
    return has_wildcard ? (akis_filter){} : filter;
}

static double read_multiplier(akis_node policy)
{
    enum { FIXED, EXPONENTIAL };
    akis_node node = akis_member(policy, "backoffMultiplier");
    double multiplier = DEFAULT_MULTIPLIER;
    if (node.value && (!akis_value_to_double(node.value, &multiplier) || multiplier < 1))
        akis_fault(node, "must be a number of at least 1");
    int type = akis_node_enum(akis_member(policy, "backoffType"), "fixed exponential", EXPONENTIAL);
    return type == FIXED ? 1 : multiplier;
}

static akis_retry_policy read_policy(akis_node node)
{
    akis_node_is_object(node);
    akis_check_members(
        node, "maxRetries initialDelay backoffType backoffMultiplier maxDelay useJitter", "");
    akis_node most = akis_member(node, "maxDelay"), jitter = akis_member(node, "useJitter");
    akis_retry_policy policy = {
        .max_retries =
            akis_node_int(akis_member(node, "maxRetries"), 0, INT32_MAX, DEFAULT_RETRIES),
        .first_ms = akis_read_duration(akis_member(node, "initialDelay")) ?: DEFAULT_FIRST_MS,
        .max_ms = akis_read_duration(most),
        .multiplier = read_multiplier(node),
        .jitters = !jitter.value || akis_node_bool(jitter),
    };
    if (!policy.max_ms)
        policy.max_ms = policy.first_ms > DEFAULT_MAX_MS ? policy.first_ms : DEFAULT_MAX_MS;
    if (policy.max_ms < policy.first_ms)
        akis_fault(most, "must not be shorter than initialDelay");
    return policy;
}

/* `unrouted` names the owner, if that cannot take transitions. */
static void build_action(akis_builder *b, akis_node node, const char *policy_name,
                         const char *unrouted, akis_rule *rule)
{
    akis_action action = rule->action =
        (akis_action)akis_node_enum(akis_required(node, "action"), AKIS_ACTIONS, AKIS_ABORT);
    if (action == AKIS_RETRY)
        rule->retry = read_policy(akis_required(node, policy_name));
    rule->logs = action == AKIS_LOG || akis_node_bool(akis_member(node, "logOnly"));

    bool routes = action == AKIS_ROLLBACK || action == AKIS_NOTIFY;
    akis_node transition = (routes ? akis_required : akis_member)(node, "transition");
    bool is_blank = yyjson_is_str(transition.value) && !yyjson_get_len(transition.value);
    if (!transition.value || (is_blank && !routes))
        return;
    rule->transition = yyjson_get_str(transition.value);
    if (unrouted)
        akis_fault(transition, "%s cannot take a transition", unrouted);
    else if (!routes && action != AKIS_ABORT)
        akis_fault(transition, "is only for the actions Abort, Rollback and Notify");
    else
        akis_expect_transition(b, transition);
}

static bool names_a_lock_error(const akis_filter *codes)
{
    bool found = false;
    for (size_t i = 0; i < codes->count; i++) {
        for (int status = AKIS_LEASE_LOST; status <= AKIS_LEASE_REFUSED; status++)
            found |= aw_str_is(aw_str_of(codes->names[i]), akis_error_kind_of(status).code);
    }
    return found;
}

static bool names_unknown_outcome(const akis_filter *filter)
{
    bool found = false;
    for (size_t i = 0; i < filter->count; i++)
        found |= akis_ends_with(filter->names[i], AKIS_UNKNOWN_TYPE);
    return found;
}

static void build_rule(akis_builder *b, akis_node node, const char *unrouted, akis_rule *rule)
{
    akis_check_members(node, "action errorTypes errorCodes transition priority retryPolicy logOnly",
                       "");
    build_action(b, node, "retryPolicy", unrouted, rule);
    rule->types = build_filter(b, akis_member(node, "errorTypes"));
    rule->codes = build_filter(b, akis_member(node, "errorCodes"));
    rule->priority = akis_node_int(akis_member(node, "priority"), 1, INT32_MAX, DEFAULT_PRIORITY);
    if (rule->priority == DEFAULT_PRIORITY && !rule->types.count && !rule->codes.count)
        rule->priority = CATCH_ALL_PRIORITY;
    if (rule->action == AKIS_RETRY && names_a_lock_error(&rule->codes))
        akis_fault(akis_member(node, "action"), "a resource lock is never retried");
    if (rule->action == AKIS_RETRY &&
        (names_unknown_outcome(&rule->types) || names_unknown_outcome(&rule->codes)))
        akis_fault(akis_member(node, "action"), AKIS_UNKNOWN_TYPE " is never retried");
}

static void build_timeout_rule(akis_builder *b, akis_node node, const char *unrouted,
                               akis_rule *rule)
{
    static const char *types[] = {"Timeout"};
    akis_check_members(node, "action transition defaultRetryPolicy", "");
    build_action(b, node, "defaultRetryPolicy", unrouted, rule);
    rule->types = (akis_filter){types, AW_COUNT(types)};
    rule->priority = TIMEOUT_PRIORITY;
}

static int compare_rules(const void *a, const void *b)
{
    const akis_rule *x = *(const akis_rule *const *)a, *y = *(const akis_rule *const *)b;
    size_t x_names = x->types.count + x->codes.count, y_names = y->types.count + y->codes.count;
    return (x->priority > y->priority) - (x->priority < y->priority)
               ?: (x_names < y_names) - (x_names > y_names) ?: (x > y) - (x < y);
}

static const akis_boundary *build(akis_builder *b, akis_node node, const char *unrouted)
{
    if (!akis_node_is_object(node))
        return nullptr;
    akis_check_members(node, "onError onTimeout", "");
    size_t count;
    akis_node *items = akis_node_items(akis_member(node, "onError"), &count);
    akis_node timeout = akis_member(node, "onTimeout");
    akis_rule *rules = akis_builder_alloc(b, count + 1, sizeof *rules);
    for (size_t i = 0; i < count; i++) {
        if (akis_node_is_object(items[i]))
            build_rule(b, items[i], unrouted, &rules[i]);
    }
    if (akis_node_is_object(timeout) && yyjson_obj_size(timeout.value))
        build_timeout_rule(b, timeout, unrouted, &rules[count++]);

    akis_boundary *boundary = akis_builder_alloc(b, 1, sizeof *boundary);
    *boundary = (akis_boundary){akis_builder_alloc(b, count, sizeof(akis_rule *)), count};
    for (size_t i = 0; i < count; i++)
        boundary->rules[i] = &rules[i];
    qsort(boundary->rules, count, sizeof(akis_rule *), compare_rules);
    return boundary;
}

const akis_boundary *akis_build_boundary(akis_builder *b, akis_node node)
{
    return build(b, node,
                 b->component->kind == AKIS_FLOWS ? nullptr : "a function or an extension");
}

const akis_boundary *akis_build_item_boundary(akis_builder *b, akis_node node)
{
    return build(b, node, "an item of a fan-out");
}

const akis_boundary *akis_build_compensation_boundary(akis_builder *b, akis_node node)
{
    return build(b, node, "a compensation");
}

void akis_add_timeout_routes(akis_builder *b)
{
    static akis_availability nowhere;
    akis_transitions *shared = &b->workflow->shared;
    akis_transition *grown = nullptr;
    for (const akis_node *name = b->expected; name < b->expected + b->expected_count; name++) {
        const char *key = yyjson_get_str(name->value);
        const akis_state *target = akis_workflow_state(b->workflow, key);
        if (!target || *key == '$' || !akis_ends_with(name->path, ".onTimeout.transition") ||
            akis_any_transition(b->workflow, nullptr, key))
            continue;
        if (!grown) {
            grown = akis_builder_alloc(b, shared->count + b->expected_count, sizeof *grown);
            shared->items = memcpy(grown, shared->items, shared->count * sizeof *grown);
        }
        grown[shared->count++] = (akis_transition){key,
                                                   AKIS_SHARED,
                                                   .trigger = AKIS_AUTOMATIC,
                                                   .target = target,
                                                   .available_in = &nowhere,
                                                   .available_count = 1};
    }
}
