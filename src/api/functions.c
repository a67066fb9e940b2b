/* Calls of custom functions, and what a client can learn of one. */
#include "api/form.h"
#include "api/offers.h"
#include "api/schemas.h"
#include "api/shapes.h"
#include "base/text.h"
#include "engine/events/event.h"
#include "engine/validate.h"
#include "json/write.h"

#define ON_DOMAIN AKIS_DOMAIN_PATH "/functions/{function}"
#define ON_INSTANCE AKIS_INSTANCE_PATH "/functions/{function}"

/* The scene has the function, the caller, and the instance if the route names one. */
typedef int function_route(akis_exchange *x, akis_scene *scene, aw_error *err);

static bool takes(const akis_function *function, int verb)
{
    return verb >= 0 && (function->verbs >> verb & 1);
}

static int check_verb(akis_exchange *x, const akis_workflow *called, const char *verb,
                      aw_error *err)
{
    if (takes(called->function, akis_word_index(AKIS_VERBS, aw_str_of(verb))))
        return AW_OK;
    const char *allowed = "";
    aw_str name;
    for (int i = 0; (name = akis_word_at(AKIS_VERBS, (size_t)i)).size; i++) {
        if (takes(called->function, i))
            allowed = aw_arena_printf(&x->arena, "%s%s%.*s", allowed, *allowed ? ", " : "",
                                      AW_STR_ARG(name));
    }
    akis_set_header(x, "Allow", allowed);
    return aw_fail(err, AKIS_WRONG_VERB, "the function \"%s\" takes %s, not %s", called->key,
                   allowed, verb);
}

/* Leaving the body out does not get a POST or a PATCH past the schema. */
static int check_input(akis_exchange *x, const akis_scene *scene, const char *verb, aw_error *err)
{
    if (!scene->body && akis_word_index("POST PATCH", aw_str_of(verb)) < 0)
        return AW_OK;
    int rc = akis_check_payload(scene, scene->function->function->schemas[AKIS_INPUT], scene->body,
                                &x->failures, err);
    return rc == AKIS_NO_SCHEMA_RULE ? (err->status = AKIS_NO_INPUT_SCHEMA) : rc;
}

/* A call that is repeated under one Idempotency-Key makes its own calls under the same keys. */
static akis_id seed_of(const akis_exchange *x, const akis_scene *scene)
{
    aw_str key = aw_str_of(akis_header(x, "idempotency-key"));
    akis_value *caller = akis_get(akis_doc_root(scene->origin), "caller");
    if (!key.size)
        return (akis_id){};
    return AKIS_DIGEST(key, akis_value_str(akis_get(caller, "id")),
                       akis_value_str(akis_get(caller, "subject")), aw_str_of(x->request->method),
                       x->path);
}

static int send_answer(akis_exchange *x, const akis_function *function, akis_doc *answer,
                       aw_error *err)
{
    akis_value *data = akis_get_loosely(akis_doc_await_root(answer), "data");
    if (function->is_raw) {
        akis_value *headers = akis_get_loosely(akis_doc_root(answer), "headers");
        if (yyjson_is_str(data) && !akis_get_loosely(headers, "content-type"))
            akis_set_header(x, "Content-Type", "text/plain; charset=utf-8");
        int rc = akis_send_output(x, answer, err);
        return rc == AW_OK ? rc : (err->status = AKIS_FUNCTION_FAILED);
    }
    aw_buf out = {};
    aw_scope *aside = akis_step_aside(akis_doc_size(answer));
    akis_begin_object(&out, nullptr);
    if (data)
        akis_put_value(&out, function->slot, data);
    else
        akis_put_json(&out, function->slot, AW_STR("null"));
    akis_end_object(&out);
    akis_step_back(aside);
    akis_send_json(x, 200, &out);
    return AW_OK;
}

static int read_input(akis_exchange *x, akis_scene *scene, aw_error *err)
{
    aw_scope *aside = akis_step_aside(x->request->body.size);
    int rc = akis_read_body_or_form(x, &scene->body, err);
    akis_step_back(aside);
    scene->raw_body = x->request->body;
    return rc;
}

static int call(akis_exchange *x, akis_scene *scene, aw_error *err)
{
    const char *verb = strcmp(x->request->method, "HEAD") ? x->request->method : "GET";
    akis_doc *answer = nullptr;
    scene->seed = seed_of(x, scene);
    int rc = check_verb(x, scene->function, verb, err) ?: read_input(x, scene, err)
                 ?: check_input(x, scene, verb, err) ?: akis_call_function(scene, verb, &answer, err)
                 ?: send_answer(x, scene->function->function, answer, err);
    if (rc == AKIS_FUNCTION_FAILED)
        akis_explain_failure(scene, rc, err);
    akis_doc_unref(answer);
    akis_doc_unref(scene->body);
    return rc;
}

static void put_slots(aw_buf *out, const char *path, const akis_function *function,
                      akis_function_target target)
{
    bool input = target == AKIS_INPUT;
    akis_views views = function->views[target];
    akis_begin_object(out, input ? "inputView" : "outputView");
    akis_put_link(out, nullptr, path, input ? "/view?target=input" : "/view?target=output");
    akis_put_bool(out, "hasView", views.count > 0);
    akis_put_bool(out, "loadData", views.count && views.items[0].loads_data);
    akis_end_object(out);
    akis_begin_object(out, input ? "inputSchema" : "outputSchema");
    akis_put_link(out, nullptr, path, input ? "/schema?target=input" : "/schema?target=output");
    akis_put_bool(out, "hasSchema", function->schemas[target].count > 0);
    akis_end_object(out);
}

static int send_info(akis_exchange *x, akis_scene *scene, aw_error *)
{
    const akis_function *function = scene->function->function;
    const char *path = akis_function_path(x, scene->instance, scene->function);
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_string(&out, "key", scene->function->key);
    akis_put_string(&out, "domain", scene->function->domain);
    akis_put_string(&out, "version", scene->function->version);
    akis_put_str(&out, "scope", akis_word_at(AKIS_FUNCTION_SCOPES, function->scope));
    akis_put_value(&out, "labels", function->labels);
    akis_begin_object(&out, "function");
    akis_put_link(&out, nullptr, path, "");
    akis_begin_array(&out, "verbs");
    for (int verb = 0; function->verbs >> verb; verb++) {
        if (takes(function, verb))
            akis_put_str(&out, nullptr, akis_word_at(AKIS_VERBS, (size_t)verb));
    }
    akis_end_array(&out);
    akis_end_object(&out);
    akis_put_bool(&out, "rawResponse", function->is_raw);
    akis_put_bool(&out, "cacheable", function->cache != nullptr);
    put_slots(&out, path, function, AKIS_INPUT);
    put_slots(&out, path, function, AKIS_OUTPUT);
    akis_end_object(&out);
    akis_send_json(x, 200, &out);
    return AW_OK;
}

static int read_target(const akis_exchange *x, int *target, aw_error *err)
{
    *target = akis_word_index(AKIS_TARGETS, aw_str_of(akis_query(x, "target") ?: ""));
    return *target >= 0 ? AW_OK : aw_fail(err, AKIS_BAD_TARGET, "target must be input or output");
}

static int refuse_slot(const akis_scene *scene, int target, const char *what, aw_error *err)
{
    return aw_fail(err, AKIS_NO_SUCH_SLOT, "the function \"%s\" has no %.*s %s that applies",
                   scene->function->key, AW_STR_ARG(akis_word_at(AKIS_TARGETS, (size_t)target)),
                   what);
}

static int send_view(akis_exchange *x, akis_scene *scene, aw_error *err)
{
    int target, rc = read_target(x, &target, err);
    const akis_view *view =
        rc ? nullptr : akis_choose_view(scene, scene->function->function->views[target]);
    if (!view)
        return rc ?: refuse_slot(scene, target, "view", err);
    akis_send_view(x, view);
    return AW_OK;
}

static int send_schema(akis_exchange *x, akis_scene *scene, aw_error *err)
{
    const akis_shape *shape = nullptr;
    int target;
    int rc =
        read_target(x, &target, err)
            ?: akis_choose_shape(scene, scene->function->function->schemas[target], &shape, err);
    if (rc != AW_OK || !shape)
        return rc ?: refuse_slot(scene, target, "schema", err);
    akis_send_shape(x, shape);
    return AW_OK;
}

/* Runs the `verify` of each of the function's scripts that has one. */
static int verify_with(akis_exchange *x, const akis_workflow *called, bool *verified, aw_error *err)
{
    const akis_function *function = called->function;
    akis_scene scene = {x->api->engine, .function = called, .raw_body = x->request->body};
    *verified = false;
    for (size_t i = 0; i <= function->tasks.count; i++) {
        akis_program *program = i ? function->tasks.entries[i - 1].mapping : function->output;
        if (!akis_exports(program, AKIS_VERIFY))
            continue;
        scene.origin = akis_origin_of(x);
        int rc = akis_verify(&scene, program, err);
        if (rc != AW_OK)
            return rc;
        *verified = true;
    }
    return AW_OK;
}

/* The function that the request would call. null if there is none. */
static const akis_workflow *foresee_function(akis_exchange *x, akis_reference wanted)
{
    akis_instance *instance = nullptr;
    const akis_workflow *called = nullptr;
    aw_error err;
    if (!x->address.instance ||
        akis_engine_read(x->api->engine, &x->address, AKIS_WITHOUT_DATA, &instance, &err) == AW_OK)
        akis_find_function(akis_catalog_of(x), instance ? instance->workflow : nullptr, wanted,
                           &called, &err);
    akis_instance_unref(instance);
    return called;
}

/* The highest version guards them all. It lets a caller in only to one that has a `verify` too. */
int akis_verify_caller(akis_exchange *x, aw_error *err)
{
    akis_reference wanted = {x->address.domain, .key = akis_route_value(x, "function")};
    const akis_workflow *highest;
    int rc = akis_catalog_resolve_any(akis_catalog_of(x), AKIS_FUNCTIONS, &wanted, &highest, err);
    if (rc != AW_OK)
        return AW_OK;
    if ((rc = verify_with(x, highest, &x->verified, err)) != AW_OK || !x->verified)
        return rc;
    wanted.version = akis_query(x, "version");
    const akis_workflow *called = foresee_function(x, wanted);
    return called && called != highest ? verify_with(x, called, &x->verified, err) : AW_OK;
}

static int find_function(akis_exchange *x, akis_scene *scene, aw_error *err)
{
    akis_reference wanted = {x->address.domain, akis_route_value(x, "function"),
                             akis_query(x, "version")};
    int rc = akis_find_function(akis_catalog_of(x),
                                scene->instance ? scene->instance->workflow : nullptr, wanted,
                                &scene->function, err);
    if (rc == AW_OK && !x->verified &&
        !akis_admits(scene->function->function->roles, scene->instance, scene->origin))
        return aw_fail(err, AKIS_FORBIDDEN, "the caller may not use the function \"%s\"",
                       wanted.key);
    return rc;
}

static int with_function(akis_exchange *x, function_route *route, aw_error *err)
{
    akis_instance *instance = nullptr;
    int rc = x->address.instance
                 ? akis_engine_read(x->api->engine, &x->address, AKIS_WITH_DATA, &instance, err)
                 : AW_OK;
    if (rc == AW_OK && instance && !x->verified)
        rc = akis_require_reader(x, instance, err);
    akis_scene scene = {x->api->engine, instance, .origin = akis_origin_of(x)};
    rc = rc ?: find_function(x, &scene, err) ?: route(x, &scene, err);
    akis_instance_unref(instance);
    return rc;
}

/* The route's name need not have led to these: an older version may have a `verify` of its own, and
 * a workflow may list the function in another spelling or domain. */
static int call_verified(akis_exchange *x, akis_scene *scene, aw_error *err)
{
    const akis_workflow *called = scene->function, *highest = called;
    bool has_one;
    if (x->verified)
        return call(x, scene, err);
    akis_catalog_resolve_any(akis_catalog_of(x), AKIS_FUNCTIONS,
                             &(akis_reference){called->domain, .key = called->key}, &highest, err);
    int rc = highest != called ? verify_with(x, highest, &has_one, err) : AW_OK;
    return rc ?: verify_with(x, called, &has_one, err) ?: call(x, scene, err);
}

int akis_route_call(akis_exchange *x, aw_error *err)
{
    return with_function(x, call_verified, err);
}

static int route_info(akis_exchange *x, aw_error *err)
{
    return with_function(x, send_info, err);
}

static int route_view(akis_exchange *x, aw_error *err)
{
    return with_function(x, send_view, err);
}

static int route_schema(akis_exchange *x, aw_error *err)
{
    return with_function(x, send_schema, err);
}

static int route_file(akis_exchange *, aw_error *err)
{
    return aw_fail(err, AKIS_NOT_DECLARED,
                   "the function \"file\" is not supported: Akis stores no files");
}

const akis_route_entry akis_function_routes[] = {
    {"GET", AKIS_INSTANCE_PATH "/functions/catalog", akis_route_catalog, false},
    {"GET", AKIS_INSTANCE_PATH "/functions/instance-correlation", akis_route_correlation, false},
    {"*", AKIS_INSTANCE_PATH "/functions/file", route_file, false},
    {"*", ON_INSTANCE, akis_route_call, false},
    {"GET", ON_INSTANCE "/info", route_info, false},
    {"GET", ON_INSTANCE "/view", route_view, false},
    {"GET", ON_INSTANCE "/schema", route_schema, false},
    {"GET", AKIS_DOMAIN_PATH "/functions", akis_route_domain_catalog, false},
    {"*", ON_DOMAIN, akis_route_call, false},
    {"GET", ON_DOMAIN "/info", route_info, false},
    {"GET", ON_DOMAIN "/view", route_view, false},
    {"GET", ON_DOMAIN "/schema", route_schema, false},
    {},
};
