#include "engine/validate.h"

#include "json/write.h"

static akis_doc *describe(const akis_violations *found, const char *verdict)
{
    aw_buf message = {}, out = {};
    aw_buf_printf(&message, "%s.", verdict);
    *message.data = aw_upper(*message.data);
    if (found->has_more)
        aw_buf_printf(&message, " Only the first %zu failures are listed.", found->count);
    akis_begin_object(&out, nullptr);
    akis_put_string(&out, "message", message.data);
    akis_begin_array(&out, "errors");
    for (const akis_violation *f = found->items; f < found->items + found->count; f++) {
        akis_begin_object(&out, nullptr);
        akis_put_string(&out, "path", f->path);
        akis_put_string(&out, "keyword", f->keyword);
        akis_put_string(&out, "message", f->message);
        akis_put_value(&out, "translations", f->translations);
        akis_end_object(&out);
    }
    akis_end_array(&out);
    akis_end_object(&out);
    aw_buf_free(&message);
    return akis_doc_take(&out);
}

/* For an incident, and for a task that made the request. */
static int summarize(const akis_violations *found, const char *verdict, aw_error *err)
{
    enum { MOST = 4 };
    aw_buf reasons = {};
    for (size_t i = 0; i < found->count && i < MOST; i++)
        aw_buf_printf(&reasons, "%s%s: %s", i ? "; " : "", found->items[i].path,
                      found->items[i].message);
    aw_error_set(err, AKIS_INVALID_DATA, "%s: %s%s", verdict, aw_buf_str(&reasons).data,
                 found->count > MOST ? "; and more" : "");
    aw_buf_free(&reasons);
    return AKIS_INVALID_DATA;
}

static int check(const akis_shape *shape, akis_doc *data, const char *verdict, akis_doc **failures,
                 aw_error *err)
{
    akis_violations found = {};
    if (akis_schema_check(shape->schema, data, &found))
        return AW_OK;
    if (failures)
        akis_doc_replace(failures, describe(&found, verdict));
    int rc = summarize(&found, verdict, err);
    akis_violations_free(&found);
    return rc;
}

int akis_choose_shape(const akis_scene *scene, akis_shapes shapes, const akis_shape **shape,
                      aw_error *err)
{
    bool holds = false;
    for (size_t i = 0; i < shapes.count && !holds; i++) {
        int rc = akis_scene_test(scene, shapes.items[i].rule, &holds, err);
        if (rc != AW_OK) {
            aw_error_wrap(err, "the rule of schema %zu failed", i + 1);
            err->status = rc == AKIS_SCRIPT_FAILED ? AKIS_RULE_FAILED : rc;
            return rc == AKIS_SCRIPT_FAILED ? akis_scene_withhold(scene, "rule", err) : rc;
        }
        *shape = shapes.items[i].shape;
    }
    if (!holds)
        *shape = nullptr;
    return AW_OK;
}

int akis_check_payload(const akis_scene *scene, akis_shapes shapes, akis_doc *payload,
                       akis_doc **failures, aw_error *err)
{
    const akis_shape *shape = nullptr;
    int rc = akis_choose_shape(scene, shapes, &shape, err);
    if (rc != AW_OK || !shapes.count)
        return rc;
    if (!shape)
        return aw_fail(err, AKIS_NO_SCHEMA_RULE, "none of the rules that choose a schema holds");
    return check(shape, payload, "the payload does not fit the schema", failures, err);
}

int akis_check_data(const akis_workflow *workflow, akis_doc *data, akis_doc **failures,
                    aw_error *err)
{
    return check(workflow->master, data, "the data would not fit the master schema", failures, err);
}
