#include "tasks/fan_out.h"

#include "base/text.h"
#include "tasks/options.h"

#define EXECUTION_MEMBERS "maxDegreeOfParallelism itemTimeoutSeconds batchTimeoutSeconds"
#define JOIN_MEMBERS "policy minSuccess resultKey ordered"

enum {
    DEFAULT_PARALLELISM = 4,
    MAX_PARALLELISM = 256,
    DEFAULT_ITEM_MS = 30000,
    DEFAULT_BATCH_MS = 120000,
};

static int read_block(akis_value *config, const char *name, const char *members, akis_value **block,
                      aw_error *err)
{
    *block = akis_get_loosely(config, name);
    if (*block && !yyjson_is_obj(*block))
        return aw_fail(err, AW_INVALID, "%s must be an object", name);
    AKIS_JSON_EACH_MEMBER(member, value, *block) {
        const char *text = yyjson_get_str(member);
        if (akis_word_index(members, akis_value_str(member)) < 0 && *text != '_' && *text != '$')
            return aw_fail(err, AW_INVALID, "%s has no \"%s\"; it has: %s", name, text, members);
    }
    return AW_OK;
}

/* These two leave their result as it is when the member is absent. */
static int read_count(akis_value *block, const char *name, int most, int64_t *count, aw_error *err)
{
    akis_value *value = akis_get_loosely(block, name);
    if (value && (!akis_value_to_int(value, count) || *count < 1 || *count > most))
        return aw_fail(err, AW_INVALID, "%s must be a whole number from 1 to %d", name, most);
    return AW_OK;
}

static int read_seconds(akis_value *block, const char *name, int64_t *time_ms, aw_error *err)
{
    akis_value *value = akis_get_loosely(block, name);
    double seconds;
    if (!value)
        return AW_OK;
    if (!akis_value_to_double(value, &seconds) || seconds < 0.001 ||
        seconds > AKIS_MAX_TIMEOUT_SECONDS)
        return aw_fail(err, AW_INVALID, "%s must be a number above 0, up to %d", name,
                       AKIS_MAX_TIMEOUT_SECONDS);
    *time_ms = (int64_t)(seconds * 1000 + 0.5);
    return AW_OK;
}

static int read_execution(akis_value *config, akis_fan_out *plan, aw_error *err)
{
    akis_value *block;
    int rc = read_block(config, "execution", EXECUTION_MEMBERS, &block, err)
                 ?: read_count(block, "maxDegreeOfParallelism", MAX_PARALLELISM, &plan->parallelism, err)
                 ?: read_seconds(block, "itemTimeoutSeconds", &plan->item_ms, err)
                 ?: read_seconds(block, "batchTimeoutSeconds", &plan->batch_ms, err);
    if (rc == AW_OK && plan->item_ms > plan->batch_ms)
        return aw_fail(err, AW_INVALID, "itemTimeoutSeconds must not exceed batchTimeoutSeconds");
    plan->item_ms = plan->item_ms ?: DEFAULT_ITEM_MS;
    return rc;
}

static int read_join(akis_value *config, akis_fan_out *plan, aw_error *err)
{
    akis_value *block;
    int64_t quorum = 0;
    int rc = read_block(config, "join", JOIN_MEMBERS, &block, err)
                 ?: read_count(block, "minSuccess", AKIS_MAX_ITEMS, &quorum, err);
    if (rc != AW_OK)
        return rc;
    akis_value *policy = akis_get_loosely(block, "policy");
    akis_value *key = akis_get_loosely(block, "resultKey");
    int join = policy ? akis_word_index(AKIS_JOINS, akis_value_str(policy)) : AKIS_JOIN_ALL_SETTLED;
    if (join < 0)
        return aw_fail(err, AW_INVALID, "join.policy must be one of: %s", AKIS_JOINS);
    if (join == AKIS_JOIN_QUORUM && !quorum)
        return aw_fail(err, AW_INVALID, "a quorum needs join.minSuccess");
    if (key && !akis_value_str(key).size)
        return aw_fail(err, AW_INVALID, "join.resultKey must be a name");
    plan->join = (akis_join)join;
    plan->least_successes = join == AKIS_JOIN_QUORUM ? quorum : join == AKIS_JOIN_FIRST_SUCCESS;
    plan->result_key = yyjson_get_str(key) ?: "fanOutResults";
    return AW_OK;
}

static bool is_path(const char *path)
{
    return path && strncmp(path, "$.", 2) == 0 && !strpbrk(path, "[]*") && !strstr(path, "..") &&
           !akis_ends_with(path, ".");
}

int akis_fan_out_read(akis_value *config, akis_fan_out *plan, aw_error *err)
{
    akis_value *path = akis_get_loosely(config, "itemsPath");
    akis_value *mode = akis_get_loosely(config, "mode");
    *plan = (akis_fan_out){yyjson_get_str(path), .parallelism = DEFAULT_PARALLELISM,
                           .batch_ms = DEFAULT_BATCH_MS};
    if (path && !is_path(plan->items_path))
        return aw_fail(err, AW_INVALID, "itemsPath must be names after a dollar, as in $.a.b");
    if (mode && !aw_str_is(akis_value_str(mode), "inline"))
        return aw_fail(err, AW_INVALID, "mode must be \"inline\"; no other is supported");
    return read_execution(config, plan, err) ?: read_join(config, plan, err);
}

akis_value *akis_fan_out_find(const akis_fan_out *plan, akis_value *data)
{
    aw_str rest = aw_str_of(plan->items_path + strlen("$.")), name;
    while (aw_str_next(&rest, '.', &name))
        data = yyjson_obj_getn(data, name.data, name.size);
    return data;
}

static int check(akis_value *config, aw_error *err)
{
    akis_fan_out plan;
    return akis_fan_out_read(config, &plan, err);
}

const akis_task_type akis_fan_out_task = {
    .number = 21,
    .name = "FanOut",
    .title = "a fan-out",
    .supported = true,
    .members = "task itemsPath mode execution join errorBoundary itemAlias",
    .defaults = "{\"execution\":{},\"join\":{}}",
    .check = check,
};
