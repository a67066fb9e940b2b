/* PLACEHOLDER, all but the gate. */
#include "engine/permit.h"

#include "base/log.h"
#include "engine/scene.h"

akis_verdict akis_reading_verdict(const akis_instance *instance, akis_doc *origin,
                                  akis_verdict above)
{
    (void)instance, (void)origin;
    return above;
}

bool akis_may_read(const akis_instance *instance, akis_doc *origin)
{
    (void)instance, (void)origin;
    return true;
}

int akis_permit(const akis_instance *instance, const akis_transition *transition, akis_doc *origin,
                akis_verdict reading, aw_error *err)
{
    (void)instance, (void)transition, (void)origin, (void)reading, (void)err;
    return AW_OK;
}

bool akis_admits(akis_grants grants, const akis_instance *instance, akis_doc *origin)
{
    (void)instance;
    return akis_grants_admit(grants, akis_get(akis_get(akis_doc_root(origin), "caller"), "roles"));
}

bool akis_passes_gate(akis_engine *engine, const akis_instance *instance, akis_doc *origin)
{
    const akis_long_poll *poll = instance->state->long_poll;
    if (!poll->rule)
        return akis_admits(poll->roles, instance, origin);

    bool truth;
    aw_error err;
    if (akis_scene_test(&(akis_scene){engine, instance, .origin = origin}, poll->rule, &truth,
                        &err) == AW_OK)
        return truth;
    akis_log("warning", "instance %s: a long-poll rule failed: %s",
             akis_id_text(&instance->id).chars, err.message);
    return false;
}

const char *akis_state_name(const akis_instance *instance, akis_doc *origin)
{
    (void)origin;
    return instance->state->key;
}

akis_doc *akis_visible_data(const akis_instance *instance, akis_doc *data, akis_doc *origin)
{
    (void)instance, (void)origin;
    return akis_doc_ref(data);
}

bool akis_may_be_hidden(const akis_workflow *workflow, const char *const *path, size_t length,
                        akis_doc *origin)
{
    (void)workflow, (void)path, (void)length, (void)origin;
    return false;
}
