/* The view function. */
#include "api/offers.h"
#include "base/text.h"
#include "json/write.h"

int akis_complete_scene(akis_scene *scene, akis_instance **whole, aw_error *err)
{
    if (scene->instance->data || !scene->instance->writes)
        return AW_OK;
    int rc = akis_engine_read_id(scene->engine, &scene->instance->id, AKIS_WITH_DATA, whole, err);
    if (rc != AW_OK)
        return rc;
    scene->instance = *whole;
    return akis_may_read(*whole, scene->origin)
               ? AW_OK
               : aw_fail(err, AKIS_FORBIDDEN, "the caller may not read this instance");
}

void akis_send_view(akis_exchange *x, const akis_view *view)
{
    const char *label = akis_choose_label(view->labels, akis_header(x, "accept-language"));
    aw_buf out = {};
    aw_scope *aside = akis_step_aside(view->bytes);
    akis_begin_object(&out, nullptr);
    akis_put_string(&out, "key", view->key);
    akis_put_str(&out, "type", akis_word_at(AKIS_VIEW_TYPES, (size_t)view->type));
    akis_put_value(&out, "content", view->content);
    akis_put_string(&out, "display", view->display ?: "");
    akis_put_value(&out, "modes", view->modes);
    akis_put_string(&out, "renderer", view->renderer);
    akis_put_string(&out, "label", label ?: "");
    akis_put_value(&out, "labels", view->labels);
    akis_end_object(&out);
    akis_step_back(aside);
    akis_send_json(x, 200, &out);
}

static akis_views views_asked(const akis_instance *instance, const char *transition_key)
{
    if (!transition_key)
        return akis_state_views(instance->state);
    const akis_transition *transition =
        akis_named_transition(instance->workflow, instance->state, transition_key);
    return transition && akis_is_available(transition, instance->state) ? transition->views
                                                                        : (akis_views){};
}

/* The deepest member of the family that has one gives it. `*view` stays null if none does. */
static int find_view(akis_exchange *x, const akis_instance *member, const char *transition_key,
                     const akis_view **view, aw_error *err)
{
    int rc = member->child ? find_view(x, member->child, transition_key, view, err) : AW_OK;
    akis_views views = views_asked(member, transition_key);
    if (rc != AW_OK || *view || !views.count)
        return rc;

    akis_scene scene = {x->api->engine, member, .origin = akis_origin_of(x)};
    akis_instance *whole = nullptr;
    rc = views.items[0].rule ? akis_complete_scene(&scene, &whole, err) : AW_OK;
    if (rc == AW_OK)
        *view = akis_choose_view(&scene, views);
    akis_instance_unref(whole);
    return rc;
}

static int send_view(akis_exchange *x, const akis_instance *instance, aw_error *err)
{
    const char *key = akis_query(x, "transitionKey");
    key = key && *key ? key : nullptr;
    const akis_view *view = nullptr;
    int rc = find_view(x, instance, key, &view, err);
    if (rc == AW_OK && !view)
        rc = key ? aw_fail(err, AKIS_NOT_DECLARED, "there is no view for a transition \"%s\" here",
                           key)
                 : aw_fail(err, AKIS_NOT_DECLARED, "there is no view for the instance's state");
    if (view)
        akis_send_view(x, view);
    return rc;
}

static int route_view(akis_exchange *x, aw_error *err)
{
    return akis_with_instance(x, AKIS_WITH_DATA, send_view, err);
}

const akis_route_entry akis_view_routes[] = {
    {"GET", AKIS_INSTANCE_PATH "/functions/view", route_view, false},
    {},
};
