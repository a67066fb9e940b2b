#include "model/boundary.h"

#include "base/text.h"

#include <math.h>

#define JITTER 0.25

/* Other names of an error type: .NET's, which vNext's definitions use, and the web's. */
static const struct {
    const char *type, *alias;
} aliases[] = {
    {"Timeout", "System.Threading.Tasks.TaskCanceledException"},
    {"TimeoutError", "System.Threading.Tasks.TaskCanceledException"},
    {"TimeoutError", "Timeout"},
    {"Network", "System.Net.Http.HttpRequestException"},
};

static bool is_type(const char *name, const akis_failure *failure)
{
    if (!failure->type)
        return false;
    bool same = akis_ends_with(failure->type, name);
    for (size_t i = 0; i < AW_COUNT(aliases); i++)
        same |= !strcmp(failure->type, aliases[i].type) && akis_ends_with(aliases[i].alias, name);
    return same;
}

static bool is_code(const char *name, const akis_failure *failure)
{
    return akis_status_fits(name, (int)failure->status) ||
           aw_str_is(aw_str_of(failure->code), name);
}

static bool matches(const akis_rule *rule, const akis_failure *failure)
{
    if (failure->is_unknown && rule->action == AKIS_RETRY)
        return false;
    bool excuses = rule->action == AKIS_IGNORE || rule->action == AKIS_LOG;
    bool must_name =
        rule->action == AKIS_RETRY ? failure->is_risky : failure->is_unknown && excuses;
    bool found = !rule->types.count && !rule->codes.count && !must_name;
    for (size_t i = 0; i < rule->types.count; i++)
        found |= is_type(rule->types.names[i], failure);
    for (size_t i = 0; i < rule->codes.count; i++)
        found |= is_code(rule->codes.names[i], failure);
    return found;
}

akis_ruling akis_boundaries_rule(const akis_boundary *task, const akis_boundary *state,
                                 const akis_boundary *global, const akis_failure *failure,
                                 bool may_retry)
{
    static const char *const names[] = {"Task", "State", "Global"};
    const akis_boundary *const levels[] = {task, state, global};
    for (size_t level = 0; level < AW_COUNT(levels); level++) {
        for (size_t i = 0; levels[level] && i < levels[level]->count; i++) {
            const akis_rule *rule = levels[level]->rules[i];
            if ((may_retry || rule->action != AKIS_RETRY) && matches(rule, failure))
                return (akis_ruling){names[level], rule->action, rule->transition, &rule->retry,
                                     rule->logs};
        }
    }
    return (akis_ruling){};
}

int64_t akis_backoff_ms(const akis_retry_policy *policy, int64_t retries, double chance)
{
    double grown_ms = (double)policy->first_ms * pow(policy->multiplier, (double)retries);
    double factor = policy->jitters ? 1 + JITTER * (2 * chance - 1) : 1;
    return (int64_t)ceil(fmin(grown_ms, (double)policy->max_ms) * factor);
}
