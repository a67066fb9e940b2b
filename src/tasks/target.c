#include "tasks/target.h"

#include "base/error.h"
#include "json/labels.h"
#include "json/write.h"

int akis_check_target(const akis_task_type *type, akis_value *config, aw_error *err)
{
    return akis_check_call_options(type, config, err)
               ?: akis_check_lines(config, "domain flow instanceId key", err);
}

int akis_check_business_key(akis_value *object, const char *name, aw_error *err)
{
    akis_value *key = akis_get_loosely(object, name);
    if (key && !akis_is_line(akis_value_str(key), AKIS_MAX_KEY_CHARACTERS))
        return aw_fail(err, AW_INVALID, "%s must be one line of text, of at most %d characters",
                       name, AKIS_MAX_KEY_CHARACTERS);
    return AW_OK;
}

static void choose_headers(akis_call_headers *headers, const akis_task_call *call)
{
    akis_offer_call_headers(headers, call);
    for (size_t i = 0; i < headers->all.count; i++) {
        char *name = aw_arena_dup(&headers->arena, aw_str_of(headers->items[i].name));
        for (char *c = name; *c; c++)
            *c = aw_lower(*c);
        headers->items[i].name = name;
    }
}

/* The caller is the chain's, whatever the headers say: a mapping that copies a request's headers
 * must not lend an identity to whoever sent them. */
static akis_doc *make_origin(const akis_task_call *call, const akis_target *target, int64_t depth)
{
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_begin_object(&out, "headers");
    for (size_t i = 0; i < target->headers.all.count; i++) {
        akis_put_name(&out, aw_str_of(target->headers.items[i].name));
        akis_put_string(&out, nullptr, target->headers.items[i].value);
    }
    akis_end_object(&out);

    akis_begin_object(&out, "route");
    akis_put_string(&out, "domain", target->domain);
    akis_put_string(&out, "workflow", target->flow);
    akis_put_string(&out, "instance", target->instance);
    akis_put_string(&out, "transitionKey", akis_option(call->request, "transitionName"));
    akis_end_object(&out);

    akis_put_value(&out, "caller", akis_get(akis_doc_root(call->origin), "caller"));
    akis_put_bool(&out, "internal", true);
    akis_put_int(&out, "depth", depth);
    akis_end_object(&out);
    return akis_doc_take(&out);
}

int akis_target_of(const akis_task_type *type, const akis_task_call *call, akis_target_kind kind,
                   bool waits, akis_target *target, aw_error *err)
{
    akis_value *request = call->request;
    int rc = type->check(request, err) ?: akis_need_option(request, "flow", err);
    if (rc != AW_OK)
        return rc;
    target->domain = akis_option(request, "domain") ?: call->domain;
    target->flow = akis_option(request, "flow");
    if (kind == AKIS_TO_INSTANCE) {
        target->instance = akis_option(request, "instanceId") ?: akis_option(request, "key");
        if (!target->instance)
            return aw_fail(err, AW_INVALID, "the task has neither an instanceId nor a key");
    }

    int64_t depth = waits ? akis_get_int(akis_doc_root(call->origin), "depth") + 1 : 0;
    if (depth > call->env->limits->depth)
        return aw_fail(err, AKIS_TOO_DEEP, "calls between instances nest past the limit of %d",
                       (int)call->env->limits->depth);
    choose_headers(&target->headers, call);
    target->origin = make_origin(call, target, depth);
    return AW_OK;
}

void akis_target_free(akis_target *target)
{
    akis_call_headers_free(&target->headers);
    akis_doc_unref(target->origin);
}
