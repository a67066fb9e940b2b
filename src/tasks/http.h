/* A call over HTTP, for the types that make one. */
#pragma once

#include "tasks/connection.h"

/* Checks `connection`, `url` and the call options. */
int akis_check_http_options(const akis_task_type *type, akis_value *config, aw_error *err);

/* Performs a task of `type`, whose request has `url`, `body` and the call options. Once that has
 * passed the type's check, `shape` sets the method, and offers the headers that must win. */
typedef int akis_http_shape_fn(akis_value *request, const char **method, akis_call_headers *headers,
                               aw_error *err);
int akis_perform_http(const akis_task_type *type, akis_http_shape_fn *shape,
                      const akis_task_call *call, akis_doc **response);
