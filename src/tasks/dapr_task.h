/* What the task types that go through Dapr's sidecar share. */
#pragma once

#include "tasks/dapr.h"
#include "tasks/http.h"

/* The timeout is the connection's unless it is given. */
#define AKIS_DAPR_MEMBERS "headers timeoutSeconds acceptedStatusCodes"
#define AKIS_DAPR_DEFAULTS "\"headers\":{},\"timeoutSeconds\":null,\"acceptedStatusCodes\":[]"

/* Checks the call options, and that the member `name` is blank or names an app or a component. */
int akis_check_dapr_options(const akis_task_type *type, akis_value *config, const char *name,
                            aw_error *err);

/* The `check_reach` and the `reserve` of a type that cannot do without the sidecar. */
int akis_need_sidecar(const akis_connections *connections, akis_value *config, aw_error *err);
int akis_take_sidecar_ticket(const akis_task_call *call, void **ticket);

/* akis_reply_answer, with the cause that the sidecar gives for a refusal of its own. */
void akis_reply_through_sidecar(akis_reply *reply, const aw_response *answer);
