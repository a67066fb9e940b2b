#include "tasks/task.h"

#include "json/write.h"

/* The unsupported ones are here so that a definition which uses one is refused by name. */
#define UNSUPPORTED(type_number, type_name)                                                        \
    &(const akis_task_type){.number = (type_number), .name = (type_name)}

static const akis_task_type *const types[] = {
    &akis_dapr_endpoint_task,  &akis_dapr_binding_task,
    &akis_dapr_service_task,   &akis_dapr_publish_task,
    UNSUPPORTED(5, "Human"),   &akis_http_task,
    &akis_script_task,         UNSUPPORTED(8, "Condition"),
    UNSUPPORTED(9, "Timer"),   &akis_notification_task,
    &akis_start_task,          &akis_trigger_task,
    &akis_data_task,           &akis_subprocess_task,
    &akis_list_task,           &akis_soap_task,
    &akis_state_store_task,    &akis_cache_aside_task,
    &akis_instance_task,       UNSUPPORTED(20, "DaprConversation"),
    &akis_fan_out_task,        &akis_external_http_task,
    UNSUPPORTED(23, "Python"), UNSUPPORTED(24, "Mcp"),
};

const akis_task_type *akis_task_type_find(aw_str name)
{
    int64_t number = 0;
    aw_str_to_int(name, &number);
    for (size_t i = 0; i < AW_COUNT(types); i++) {
        const akis_task_type *type = types[i];
        if (type->number == number || aw_str_is(name, type->name) ||
            (type->alias && aw_str_is(name, type->alias)))
            return type;
    }
    return nullptr;
}

void akis_put_verdict(aw_buf *out, const akis_task_type *type, int64_t status, const char *error)
{
    akis_put_bool(out, "isSuccess", !error);
    if (status)
        akis_put_int(out, "statusCode", status);
    else
        akis_put_json(out, "statusCode", AW_STR("null"));
    if (error)
        akis_put_string(out, "errorMessage", error);
    else
        akis_put_json(out, "errorMessage", AW_STR("null"));
    akis_put_string(out, "taskType", type->name);
}
