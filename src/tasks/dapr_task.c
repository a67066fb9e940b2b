#include "tasks/dapr_task.h"

#include "base/text.h"
#include "json/write.h"

/* The sidecar takes the app from either header in preference to the path. */
static bool names_another_app(akis_value *headers)
{
    static constexpr char user[] = "dapr-app-id:";
    aw_str credentials = aw_str_trim(akis_value_str(akis_get_loosely(headers, "Authorization")));
    aw_str scheme = {};
    aw_buf login = {};
    bool in_login = aw_str_next(&credentials, ' ', &scheme) && aw_str_is(scheme, "Basic") &&
                    akis_base64_decode(credentials, &login) && login.size >= strlen(user) &&
                    aw_str_is((aw_str){login.data, strlen(user)}, user);
    aw_buf_free(&login);
    return in_login || akis_get_loosely(headers, "dapr-app-id");
}

int akis_check_dapr_options(const akis_task_type *type, akis_value *config, const char *name,
                            aw_error *err)
{
    akis_value *headers = akis_get(config, "headers");
    if (names_another_app(headers) || akis_get_loosely(headers, "Host"))
        return aw_fail(err, AW_INVALID,
                       "headers cannot set Host or dapr-app-id: %s says where the call goes", name);
    int rc = akis_check_task_members(type, config, err)
                 ?: akis_check_connected_options(config, err)
                 ?: akis_check_lines(config, name, err);
    if (rc != AW_OK || !akis_option(config, name))
        return rc;
    return akis_dapr_check_name(name, akis_value_str(akis_get(config, name)), err);
}

int akis_need_sidecar(const akis_connections *connections, akis_value *, aw_error *err)
{
    if (akis_sidecar_of(connections))
        return AW_OK;
    return aw_fail(err, AW_INVALID,
                   "bindings and topics need Dapr's sidecar: give its address with --dapr");
}

int akis_take_sidecar_ticket(const akis_task_call *call, void **ticket)
{
    return akis_ticket_take_at(akis_sidecar_of(call->env->connections), ticket);
}

void akis_reply_through_sidecar(akis_reply *reply, const aw_response *answer)
{
    aw_arena arena = {};
    reply->cause = akis_dapr_cause(answer, &arena);
    akis_reply_answer(reply, answer);
    if (reply->cause && answer->status >= 500)
        akis_put_bool(&reply->out, "FromGateway", true);
    reply->cause = nullptr;
    aw_arena_free(&arena);
}
