/* The functions `schema` and `master`, and the answer to data that does not fit its schema. */
#include "api/schemas.h"

#include "api/routes.h"
#include "api/shapes.h"
#include "engine/validate.h"
#include "json/write.h"

void akis_send_shape(akis_exchange *x, const akis_shape *shape)
{
    aw_buf out = {};
    aw_scope *aside = akis_step_aside(akis_doc_size(shape->doc));
    akis_begin_object(&out, nullptr);
    akis_put_string(&out, "key", shape->key);
    akis_put_string(&out, "type", shape->type);
    akis_put_value(&out, "schema", shape->source);
    akis_put_value(&out, "labels", shape->labels);
    akis_tag tag = akis_tag_of(aw_buf_str(&out), 0);
    akis_step_back(aside);

    akis_put_string(&out, "eTag", tag.chars);
    akis_end_object(&out);
    akis_set_header(x, "ETag", tag.chars);
    if (akis_tag_matches(x, &tag))
        aw_buf_truncate(&out, 0);
    akis_send_json(x, out.size ? 200 : 304, &out);
}

/* Moves `*member` down to the one that a request for the transition would reach. */
static const akis_transition *find_transition(const akis_instance **member, const char *name)
{
    for (;; *member = (*member)->child) {
        const akis_instance *at = *member;
        const akis_transition *transition = akis_named_transition(at->workflow, at->state, name);
        if (!at->child || akis_parent_keeps(transition, at->state))
            return transition ?: akis_workflow_transition(at->workflow, nullptr, AKIS_START, name);
    }
}

static int send_schema(akis_exchange *x, const akis_instance *instance, aw_error *err)
{
    const char *name = akis_query(x, "transitionKey");
    if (!name || !*name)
        return aw_fail(err, AKIS_NOT_NAMED, "the parameter transitionKey is required");
    const akis_transition *transition = find_transition(&instance, name);
    if (!transition)
        return aw_fail(err, AKIS_NOT_DECLARED, "the state has no transition \"%s\"", name);

    const akis_shape *shape = nullptr;
    int rc = akis_choose_shape(&(akis_scene){x->api->engine, instance, .origin = akis_origin_of(x)},
                               transition->schemas, &shape, err);
    if (rc != AW_OK || !shape)
        return rc
                   ?: aw_fail(err, AKIS_NOT_DECLARED, "the transition \"%s\" has no schema%s", name,
                              transition->schemas.count ? " whose rule holds" : "");
    akis_send_shape(x, shape);
    return AW_OK;
}

static int route_schema(akis_exchange *x, aw_error *err)
{
    return akis_with_instance(x, AKIS_WITH_DATA, send_schema, err);
}

static int send_master(akis_exchange *x, const akis_instance *instance, aw_error *err)
{
    const akis_workflow *workflow = akis_leaf(instance)->workflow;
    if (!workflow->master)
        return aw_fail(err, AKIS_NOT_DECLARED, "the workflow \"%s\" has no master schema",
                       workflow->key);
    akis_send_shape(x, workflow->master);
    return AW_OK;
}

static int route_master(akis_exchange *x, aw_error *err)
{
    return akis_with_instance(x, AKIS_WITHOUT_DATA, send_master, err);
}

const akis_route_entry akis_schema_routes[] = {
    {"GET", AKIS_INSTANCE_PATH "/functions/schema", route_schema, false},
    {"GET", AKIS_INSTANCE_PATH "/functions/master", route_master, false},
    {},
};

/* Clients know two lists of the same failures: one with `members`, and one with the keywords. */
static void put_failures(aw_buf *out, const char *name, akis_value *failures, const char *languages,
                         bool with_keywords)
{
    akis_begin_array(out, name);
    AKIS_JSON_EACH_ITEM(failure, akis_get(failures, "errors")) {
        akis_begin_object(out, nullptr);
        if (with_keywords) {
            akis_put_value(out, "path", akis_get(failure, "path"));
            akis_put_value(out, "keyword", akis_get(failure, "keyword"));
        } else {
            akis_begin_array(out, "members");
            akis_put_value(out, nullptr, akis_get(failure, "path"));
            akis_end_array(out);
        }
        akis_put_string(out, "message",
                        akis_translation(akis_get(failure, "translations"), languages)
                            ?: akis_get_string(failure, "message"));
        akis_end_object(out);
    }
    akis_end_array(out);
}

void akis_send_failures(akis_exchange *x, const aw_error *err)
{
    akis_error_kind kind = akis_error_kind_of(err->status);
    akis_value *failures = akis_doc_root(x->failures);
    const char *languages = akis_header(x, "accept-language");
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_begin_object(&out, "error");
    akis_put_string(&out, "prefix", "validation");
    akis_put_string(&out, "code", kind.code);
    akis_put_value(&out, "message", akis_get(failures, "message"));
    put_failures(&out, "validationErrors", failures, languages, false);
    akis_begin_object(&out, "data");
    akis_begin_object(&out, "validation");
    put_failures(&out, "errors", failures, languages, true);
    akis_end_object(&out);
    akis_end_object(&out);
    akis_end_object(&out);
    akis_end_object(&out);
    akis_set_header(x, "_aether_error_format", "true");
    akis_send_json(x, kind.http_status, &out);
}
