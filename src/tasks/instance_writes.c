/* The tasks that start an instance or a subprocess, or fire a transition. */
#include "base/aside.h"
#include "tasks/response.h"
#include "tasks/target.h"

static int check_order(const akis_task_type *type, akis_value *config, aw_error *err)
{
    akis_value *body = akis_get_loosely(config, "body");
    if (body && !yyjson_is_obj(body))
        return aw_fail(err, AW_INVALID, "body must be an object, not %s", akis_value_kind(body));
    if (!yyjson_is_bool(akis_get(config, "sync")))
        return aw_fail(err, AW_INVALID, "sync must be true or false");
    int rc = akis_check_target(type, config, err) ?: akis_check_business_key(config, "key", err);
    rc = rc ?: akis_check_lines(config, "version transitionName", err);
    return rc ?: akis_check_list_of_lines(config, "tags", err);
}

static void fill_order(akis_order *order, const akis_task_call *call, const akis_target *target)
{
    akis_value *request = call->request, *tags = akis_get(request, "tags");
    order->domain = target->domain;
    order->flow = target->flow;
    order->instance = target->instance;
    order->origin = target->origin;
    if (order->kind == AKIS_ORDER_TRANSITION) {
        order->transition = akis_option(request, "transitionName");
    } else {
        order->version = akis_option(request, "version");
        order->key = akis_option(request, "key");
    }
    aw_scope *aside = akis_step_aside(call->request_bytes);
    order->payload = akis_doc_of_value(akis_get_loosely(request, "body"));
    order->tags = yyjson_arr_size(tags) ? akis_doc_of_value(tags) : nullptr;
    akis_step_back(aside);
}

static int perform_order(const akis_task_type *type, akis_order order, const akis_task_call *call,
                         akis_doc **response)
{
    akis_reply reply = akis_reply_begin(type, call);
    akis_target target = {};
    aw_buf data = {};
    aw_error err;
    bool fires = order.kind == AKIS_ORDER_TRANSITION;
    order.sync = akis_get_bool(call->request, "sync");
    int rc = akis_target_of(type, call, fires ? AKIS_TO_INSTANCE : AKIS_TO_WORKFLOW, order.sync,
                            &target, &err);
    if (rc == AW_OK && fires)
        rc = akis_need_option(call->request, "transitionName", &err);
    if (rc == AW_OK) {
        fill_order(&order, call, &target);
        aw_scope *deadline = aw_scope_enter(akis_call_timeout_ms(call->request));
        rc = call->env->order(call, &order, &data, &err);
        aw_scope_close(deadline);
    }

    if (rc == AW_OK)
        akis_reply_data(&reply, aw_buf_str(&data));
    else
        akis_reply_failure(&reply, &err);
    aw_buf_free(&data);
    akis_doc_unref(order.payload);
    akis_doc_unref(order.tags);
    akis_target_free(&target);
    return akis_reply_end(&reply, rc, response);
}

#define ORDER_TASK(members_, sync)                                                                 \
    .supported = true, .members = members_ "key version body tags sync " AKIS_TARGET_MEMBERS,      \
    .defaults = "{\"sync\":" #sync "," AKIS_CALL_DEFAULTS "}", .required = "flow"

static int check_start(akis_value *config, aw_error *err)
{
    return check_order(&akis_start_task, config, err);
}

static int start(const akis_task_call *call, akis_doc **response)
{
    return perform_order(&akis_start_task, (akis_order){.kind = AKIS_ORDER_START}, call, response);
}

const akis_task_type akis_start_task = {
    .number = 11,
    .name = "StartTrigger",
    .alias = "start",
    .title = "a start",
    ORDER_TASK("", true),
    .check = check_start,
    .perform = start,
};

static int check_subprocess(akis_value *config, aw_error *err)
{
    return check_order(&akis_subprocess_task, config, err);
}

static int start_subprocess(const akis_task_call *call, akis_doc **response)
{
    return perform_order(&akis_subprocess_task, (akis_order){.kind = AKIS_ORDER_SUBPROCESS}, call,
                         response);
}

const akis_task_type akis_subprocess_task = {
    .number = 14,
    .name = "SubProcess",
    .title = "a subprocess",
    ORDER_TASK("", false),
    .check = check_subprocess,
    .perform = start_subprocess,
};

static int check_trigger(akis_value *config, aw_error *err)
{
    return check_order(&akis_trigger_task, config, err);
}

static int trigger(const akis_task_call *call, akis_doc **response)
{
    return perform_order(&akis_trigger_task, (akis_order){.kind = AKIS_ORDER_TRANSITION}, call,
                         response);
}

const akis_task_type akis_trigger_task = {
    .number = 12,
    .name = "DirectTrigger",
    .alias = "trigger",
    .title = "a trigger",
    ORDER_TASK("transitionName instanceId ", true),
    .check = check_trigger,
    .perform = trigger,
};
