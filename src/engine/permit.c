#include "engine/permit.h"

#include "base/aside.h"
#include "base/log.h"
#include "engine/scene.h"
#include "model/fields.h"

/* An occasion, with the text that it points to. */
typedef struct {
    akis_occasion occasion;
    akis_id_chars id;
} circumstances;

/* `instance` may be null. */
static const akis_occasion *describe(circumstances *c, const akis_instance *instance,
                                     akis_doc *origin)
{
    c->occasion = (akis_occasion){.origin = akis_doc_root(origin)};
    if (!instance)
        return &c->occasion;
    const char **facts = c->occasion.facts;
    c->id = akis_id_text(&instance->id);
    facts[AKIS_FACT_ID] = c->id.chars;
    facts[AKIS_FACT_KEY] = instance->key;
    facts[AKIS_FACT_STATE] = instance->state->key;
    facts[AKIS_FACT_STAGE] = instance->stage;
    facts[AKIS_FACT_STARTER] = instance->creator.id;
    facts[AKIS_FACT_STARTER_SUBJECT] = instance->creator.subject;
    facts[AKIS_FACT_MODIFIER] = instance->modifier.id;
    facts[AKIS_FACT_MODIFIER_SUBJECT] = instance->modifier.subject;
    facts[AKIS_FACT_PREVIOUS] = instance->previous.id;
    facts[AKIS_FACT_PREVIOUS_SUBJECT] = instance->previous.subject;
    c->occasion.data = instance->data;
    c->occasion.data_unknown = !instance->data && (instance->writes || instance->damage);
    c->occasion.facts_unknown = instance->damage != nullptr;
    return &c->occasion;
}

/* The engine itself, or a definition's own task. */
static bool is_trusted(akis_doc *origin)
{
    return !origin || akis_get_bool(akis_doc_root(origin), "internal");
}

/* How much data judging the instance may go over. */
static size_t bytes_judged(const akis_instance *instance)
{
    return instance->workflow->guards_by_data ? akis_doc_size(instance->data) : 0;
}

bool akis_admits(akis_grants grants, const akis_instance *instance, akis_doc *origin)
{
    circumstances c;
    return !grants.count || is_trusted(origin) ||
           akis_grants_admit(grants, describe(&c, instance, origin));
}

bool akis_always_admits(akis_grants grants, akis_doc *origin)
{
    return is_trusted(origin) ||
           akis_grants_admit(grants, &(akis_occasion){akis_doc_root(origin), .facts_unknown = true,
                                                      .data_unknown = true});
}

static akis_verdict judge_in(const akis_state *state, const akis_instance *instance,
                             akis_doc *origin, akis_verdict above)
{
    akis_grants grants = akis_readers_in(instance->workflow, state);
    if (grants.count)
        return akis_admits(grants, instance, origin) ? AKIS_ADMITTED : AKIS_REFUSED;
    if (above != AKIS_UNDECIDED || !instance->workflow->inherits_readers || is_trusted(origin))
        return above;

    /* A subflow that is asked for by itself is guarded as the state that started it is. */
    const akis_instance *parent = instance->parent;
    return parent ? judge_in(akis_workflow_state(parent->workflow, instance->kin.parent_state),
                             parent, origin, above)
                  : AKIS_REFUSED;
}

akis_verdict akis_reading_verdict(const akis_instance *instance, akis_doc *origin,
                                  akis_verdict above)
{
    return judge_in(instance->state, instance, origin, above);
}

static bool may_read_below(akis_verdict verdict, const akis_instance *instance, akis_doc *origin)
{
    for (; instance; instance = instance->child) {
        aw_scope *aside = akis_step_aside(bytes_judged(instance));
        verdict = akis_reading_verdict(instance, origin, verdict);
        akis_step_back(aside);
    }
    return verdict != AKIS_REFUSED;
}

bool akis_may_read(const akis_instance *instance, akis_doc *origin)
{
    return may_read_below(AKIS_UNDECIDED, instance, origin);
}

bool akis_may_see_child(const akis_instance *child, akis_doc *origin)
{
    return may_read_below(AKIS_ADMITTED, child, origin);
}

bool akis_may_join(const akis_instance *instance, akis_doc *origin)
{
    const char *caller = akis_get_string(akis_get(akis_doc_root(origin), "caller"), "id");
    return (caller && instance->creator.id && strcmp(caller, instance->creator.id) == 0) ||
           akis_may_read(instance, origin);
}

/* Those of the `availableIn` entry for the state. */
static akis_grants roles_in(const akis_transition *transition, const akis_state *state)
{
    for (size_t i = 0; i < transition->available_count; i++) {
        if (transition->available_in[i].state == state)
            return transition->available_in[i].roles;
    }
    return (akis_grants){};
}

/* Only an allow stands in for the right to read: adding a deny must never let more people in. */
static bool may_take(const akis_instance *instance, const akis_transition *transition,
                     akis_doc *origin, bool may_read)
{
    akis_grants own = transition->roles, here = roles_in(transition, instance->state);
    if (!own.count && !here.count)
        return may_read;
    circumstances c;
    describe(&c, transition->kind == AKIS_START ? nullptr : instance, origin);
    c.occasion.transition = transition->key;
    return is_trusted(origin) ||
           ((may_read || own.allows || here.allows) && akis_grants_admit(own, &c.occasion) &&
            akis_grants_admit(here, &c.occasion));
}

/* One wording for every cause, so that it tells nothing of the state. */
static int forbid(aw_error *err)
{
    return aw_fail(err, AKIS_FORBIDDEN, "the caller may not do this");
}

int akis_permit(const akis_instance *instance, const akis_transition *transition, akis_doc *origin,
                akis_verdict reading, aw_error *err)
{
    bool may_read = reading != AKIS_REFUSED;
    return (transition ? may_take(instance, transition, origin, may_read) : may_read) ? AW_OK
                                                                                      : forbid(err);
}

int akis_conceal(int rc, akis_verdict reading, aw_error *err)
{
    if (rc == AW_OK || reading != AKIS_REFUSED)
        return rc;
    return rc == AKIS_BUSY ? aw_fail(err, AKIS_BUSY, "the instance is busy; try again")
                           : forbid(err);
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
    circumstances c;
    const akis_state *state = instance->state;
    if (!state->aliases.count)
        return state->key;
    return akis_choose_alias(state->aliases, describe(&c, instance, origin)) ?: state->key;
}

/* As akis_refusing_guards. */
static bool *refusals(const akis_instance *instance, akis_doc *origin)
{
    if (!instance->workflow->field_rules || !origin)
        return nullptr;
    circumstances c;
    aw_scope *aside = akis_step_aside(bytes_judged(instance));
    bool *refused =
        akis_refusing_guards(instance->workflow->field_rules, describe(&c, instance, origin));
    akis_step_back(aside);
    return refused;
}

bool akis_sees_all(const akis_instance *instance, akis_doc *origin)
{
    bool *refused = refusals(instance, origin), all = !refused;
    free(refused);
    return all;
}

akis_doc *akis_visible_data(const akis_instance *instance, akis_doc *data, akis_doc *origin)
{
    bool *refused = data ? refusals(instance, origin) : nullptr;
    if (!refused)
        return akis_doc_ref(data);
    aw_buf out = {};
    aw_scope *aside = akis_step_aside(akis_doc_size(data));
    akis_put_unhidden(&out, akis_doc_root(data), instance->workflow->field_rules->root, refused);
    akis_step_back(aside);
    free(refused);
    return out.size ? akis_doc_take(&out) : nullptr;
}

bool akis_may_be_hidden(const akis_workflow *workflow, const char *const *path, size_t length,
                        akis_doc *origin)
{
    if (!workflow->field_rules || !origin)
        return false;
    akis_occasion anywhere = {akis_doc_root(origin), .facts_unknown = true, .data_unknown = true};
    bool *refused = akis_refusing_guards(workflow->field_rules, &anywhere);
    bool hidden = refused && akis_path_meets_hidden(workflow->field_rules, path, length, refused);
    free(refused);
    return hidden;
}
