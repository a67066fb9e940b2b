#include "engine/methods.h"

#include "tasks/options.h"
#include "json/write.h"

enum { MAX_READS = 10, MAX_STAGE_CHARACTERS = 120 };

static int set_stage(const akis_scene *scene, akis_dealings *dealings, aw_str stage, aw_error *err)
{
    if (!scene->hop)
        return aw_fail(err, AW_INVALID,
                       "only a script that runs in a transition may set the stage");
    if (!aw_str_trim(stage).size || !akis_is_line(stage, MAX_STAGE_CHARACTERS))
        return aw_fail(err, AW_INVALID, "a stage must be one line of text, of 1 to %d characters",
                       MAX_STAGE_CHARACTERS);
    free(dealings->stage);
    dealings->stage = aw_str_dup(stage);
    return AW_OK;
}

void akis_dealings_end(const akis_scene *scene, akis_dealings *dealings, bool succeeded)
{
    if (dealings->stage && succeeded) {
        /* The scene of a start's mapping names no run, although there is one. */
        const akis_run *run = aw_map_get(&scene->engine->runs, akis_id_bytes(&scene->instance->id));
        free(run->instance->stage);
        run->instance->stage = aw_strdup(dealings->stage);
    }
    free(dealings->stage);
}

/* The other end of the link between `parent` and `child`, one of which it is. */
static void put_relative(aw_buf *out, const akis_instance *relative, const akis_instance *parent,
                         const akis_instance *child)
{
    const char *outcome = akis_link_outcome(parent, child);
    akis_begin_object(out, nullptr);
    akis_put_id(out, "instanceId", &relative->id);
    akis_put_string(out, "key", relative->key);
    akis_put_string(out, "domain", relative->workflow->domain);
    akis_put_string(out, "flow", relative->workflow->key);
    akis_put_string(out, "flowVersion", relative->workflow->version);
    akis_put_str(out, "status", (aw_str){&(char){(char)relative->status}, 1});
    akis_put_string(out, "currentState", relative->state->key);
    akis_put_bool(out, "isCompleted", relative->status == AKIS_COMPLETED);
    akis_put_bool(out, "correlationCompleted", outcome != nullptr);
    akis_put_string(out, "terminalOutcome", outcome);
    akis_put_str(out, "subFlowType", (aw_str){&child->kin.type, 1});
    akis_put_doc_aside(out, "data", relative->data);
    akis_end_object(out);
}

static int read_relative(const akis_scene *scene, const akis_id *id, bool is_parent, aw_buf *out,
                         aw_error *err)
{
    const akis_instance *self = scene->instance;
    akis_instance *relative = nullptr;
    int rc = akis_load(scene->engine, id, true, &relative, err);
    if (rc != AW_OK)
        return rc == AW_NOT_FOUND ? AW_OK : rc;
    put_relative(out, relative, is_parent ? relative : self, is_parent ? self : relative);
    akis_instance_unref(relative);
    return AW_OK;
}

static bool runs_flow(const akis_instance *child, aw_str flow)
{
    return !flow.data || aw_str_equal(flow, aw_str_of(child->workflow->key));
}

static int read_newest(const akis_scene *scene, akis_instances children, aw_str flow, aw_buf *out,
                       aw_error *err)
{
    for (size_t i = children.count; i-- > 0;) {
        if (runs_flow(children.items[i], flow))
            return read_relative(scene, &children.items[i]->id, false, out, err);
    }
    return AW_OK;
}

static int read_all(const akis_scene *scene, akis_instances children, aw_str flow, aw_buf *out,
                    aw_error *err)
{
    size_t limit = (size_t)scene->engine->env.limits->response_bytes;
    int rc = AW_OK;
    akis_begin_array(out, nullptr);
    for (size_t i = 0; rc == AW_OK && i < children.count; i++) {
        if (runs_flow(children.items[i], flow))
            rc = read_relative(scene, &children.items[i]->id, false, out, err);
        if (rc == AW_OK && out->size > limit)
            rc = aw_fail(err, AW_INVALID, "the children together exceed the limit of %zu bytes",
                         limit);
    }
    akis_end_array(out);
    return rc;
}

static void put_flows(aw_buf *out, akis_instances children)
{
    aw_map seen = {};
    akis_begin_array(out, nullptr);
    for (size_t i = 0; i < children.count; i++) {
        aw_str flow = aw_str_of(children.items[i]->workflow->key);
        if (!aw_map_get(&seen, flow))
            akis_put_str(out, nullptr, flow);
        aw_map_put(&seen, flow, out);
    }
    akis_end_array(out);
    aw_map_free(&seen);
}

static int read_children(const akis_scene *scene, akis_context_method method, aw_str flow,
                         aw_buf *out, aw_error *err)
{
    akis_instances children = {};
    int rc = scene->instance ? akis_engine_children(scene->engine, scene->instance, &children, err)
                             : AW_OK;
    if (rc == AW_OK && method == AKIS_READ_SUB_KEYS)
        put_flows(out, children);
    else if (rc == AW_OK)
        rc = (method == AKIS_READ_SUB ? read_newest : read_all)(scene, children, flow, out, err);
    akis_instances_free(&children);
    return rc;
}

int akis_scene_method(const akis_scene *scene, akis_dealings *dealings, akis_context_method method,
                      aw_str argument, aw_buf *out, aw_error *err)
{
    if (method == AKIS_SET_STAGE)
        return set_stage(scene, dealings, argument, err);
    if (++dealings->reads > MAX_READS)
        return aw_fail(err, AW_INVALID, "a script may read related instances at most %d times",
                       MAX_READS);
    if (method != AKIS_READ_PARENT)
        return read_children(scene, method, argument, out, err);
    const akis_instance *self = scene->instance;
    return self && self->kin.type ? read_relative(scene, self->kin.ancestors, true, out, err)
                                  : AW_OK;
}
