/* Most grants are decided by an instance's revision and state. Most others look for the caller's
 * name in it, and so say the same of all instances whose stored text lacks that name: of those the
 * caller is a *stranger*. The store tells which they are, by a probe. Once many rows of one
 * kind have been refused, the store is asked to keep the rest to itself. */
#include "engine/lists/judge.h"

#include "engine/permit.h"
#include "model/grant.h"

enum { REFUSALS_TO_SIEVE = 256, MAX_SIEVED = 16 };

typedef struct {
    akis_id id;
    const akis_workflow *workflow; /* null if its rows are left out. */
} revision;

/* For the rows of one revision in one state. */
typedef struct {
    struct {
        const akis_workflow *workflow;
        const akis_state *state;
    } of;
    akis_reach reach;
    bool admits_strangers;
    size_t refusals;
} ruling;

static int find_revision(akis_judge *j, const akis_id *id, const akis_workflow **workflow,
                         aw_error *err)
{
    revision *known = aw_map_get(&j->revisions, akis_id_bytes(id));
    if (!known) {
        known = aw_arena_alloc(&j->arena, sizeof *known);
        aw_scope *shield = aw_scope_enter_shielded(AW_FOREVER);
        int rc = akis_find_revision(j->seeker->engine, id, &known->workflow, err);
        aw_scope_close(shield);
        if (rc == AKIS_STORE_FAILED)
            return rc;
        /* Without its definition, nobody can tell who may read an instance. */
        for (const akis_use *use = j->seeker->uses; use && known->workflow; use = use->next) {
            if (akis_hides(known->workflow, use, j->seeker->asker->origin))
                known->workflow = nullptr;
        }
        known->id = *id;
        aw_map_put(&j->revisions, akis_id_bytes(&known->id), known);
    }
    *workflow = known->workflow;
    return AW_OK;
}

static akis_reach reach_of_term(const akis_term *term)
{
    if (term->in != AKIS_IN_FACT && term->in != AKIS_IN_DATA)
        return AKIS_LOOKS_NOWHERE;
    if (term->by == AKIS_BY_ROLE)
        return AKIS_LOOKS_FURTHER;
    if (term->in == AKIS_IN_DATA)
        return AKIS_LOOKS_AT_DATA;
    return term->fact >= AKIS_FACT_STARTER ? AKIS_LOOKS_AT_PEOPLE : AKIS_LOOKS_FURTHER;
}

static akis_reach reach_in(const akis_workflow *workflow, const akis_state *state, akis_doc *origin)
{
    akis_grants grants = akis_readers_in(workflow, state);
    if (!state || state->subflow || (!grants.count && workflow->inherits_readers))
        return AKIS_LOOKS_FURTHER;
    akis_reach reach = AKIS_LOOKS_NOWHERE;
    for (const akis_grant *grant = grants.items; grant < grants.items + grants.count; grant++) {
        for (size_t i = 0; i < grant->count; i++) {
            akis_reach part = reach_of_term(&grant->terms[i]);
            reach = part > reach ? part : reach;
        }
    }
    return reach && akis_always_admits(grants, origin) ? AKIS_LOOKS_NOWHERE : reach;
}

static ruling *find_ruling(akis_judge *j, const akis_workflow *workflow, const char *state)
{
    ruling made = {.of = {workflow, akis_workflow_state(workflow, state)}};
    ruling *known = aw_map_get(&j->rulings, (aw_str){(const char *)&made.of, sizeof made.of});
    if (known)
        return known;
    akis_doc *origin = j->seeker->asker->origin;
    made.reach = reach_in(workflow, made.of.state, origin);
    made.admits_strangers =
        made.reach != AKIS_LOOKS_FURTHER &&
        j->seeker->passes(&(akis_instance){.workflow = workflow, .state = made.of.state}, origin);
    known = memcpy(aw_arena_alloc(&j->arena, sizeof made), &made, sizeof made);
    aw_map_put(&j->rulings, (aw_str){(const char *)&known->of, sizeof known->of}, known);
    return known;
}

/* The longest part of a name that JSON can only spell as it is, or with "\u". */
static aw_str plain_part(aw_str name)
{
    aw_str longest = {name.data, 0};
    for (size_t at = 0, from = 0; at < name.size; at++) {
        unsigned char c = (unsigned char)name.data[at];
        if (c < ' ' || c == '"' || c == '\\' || c == '/')
            from = at + 1;
        else if (at + 1 - from > longest.size)
            longest = (aw_str){name.data + from, at + 1 - from};
    }
    return longest;
}

static void look_in(akis_judge *j, akis_condition *probe, akis_column column)
{
    akis_value *caller = akis_get(akis_doc_root(j->seeker->asker->origin), "caller");
    aw_str id = akis_value_str(akis_get(caller, "id"));
    aw_str subject = akis_value_str(akis_get(caller, "subject"));
    const aw_str parts[] = {plain_part(id),
                            aw_str_equal(id, subject) ? (aw_str){} : plain_part(subject),
                            AW_STR("\\u")};
    for (size_t i = 0; i < AW_COUNT(parts); i++) {
        if (parts[i].data)
            akis_condition_add_test(probe, AKIS_MENTIONS, (akis_list_field){.column = column},
                                    AW_PARAMS(aw_text(parts[i])), &j->arena);
    }
}

/* Adds the tests for the caller's names. */
static void look_for_caller(akis_judge *j, akis_condition *whole, akis_reach reach)
{
    if (reach >= AKIS_LOOKS_AT_PEOPLE)
        look_in(j, whole, AKIS_COLUMN_DETAILS);
    if (reach >= AKIS_LOOKS_AT_DATA)
        look_in(j, whole, AKIS_COLUMN_DATA_TEXT);
}

static void add_to_sieve(akis_judge *j, const ruling *r)
{
    j->search->sieve = j->sieve = j->sieve ?: akis_condition_add(nullptr, AKIS_NONE, &j->arena);
    j->sieved++;
    akis_condition *refused = akis_condition_add(j->sieve, AKIS_ALL, &j->arena);
    const akis_id *definition = &r->of.workflow->revision;
    akis_condition_add_test(refused, AKIS_AMONG,
                            (akis_list_field){.column = AKIS_COLUMN_DEFINITION},
                            AW_PARAMS(aw_blob(definition, sizeof *definition)), &j->arena);
    akis_condition_add_test(refused, AKIS_AMONG, (akis_list_field){.column = AKIS_COLUMN_STATE},
                            AW_PARAMS(aw_text(aw_str_of(r->of.state->key))), &j->arena);
    look_for_caller(j, akis_condition_add(refused, AKIS_NONE, &j->arena), r->reach);
}

/* Once the search has looked into the data it goes on doing so, for the other rows too. */
static void widen_probe(akis_judge *j, akis_reach reach)
{
    if (reach == AKIS_LOOKS_FURTHER || j->probes[reach] || j->probes[AKIS_LOOKS_AT_DATA])
        return;
    akis_condition *probe = akis_condition_add(nullptr, AKIS_ANY, &j->arena);
    look_for_caller(j, probe, reach);
    j->search->probe = j->probes[reach] = probe;
}

static bool is_settled_by(const akis_judge *j, const ruling *r, const akis_row *row)
{
    if (r->reach == AKIS_LOOKS_NOWHERE || r->reach == AKIS_LOOKS_FURTHER)
        return r->reach == AKIS_LOOKS_NOWHERE;
    return row->fails &&
           (row->fails == j->probes[r->reach] || row->fails == j->probes[AKIS_LOOKS_AT_DATA]);
}

static int read_and_judge(const akis_seeker *seeker, const akis_id *id, bool *admitted,
                          aw_error *err)
{
    akis_instance *instance = nullptr;
    aw_scope *shield = aw_scope_enter_shielded(AW_FOREVER);
    int rc = akis_engine_read_id(seeker->engine, id, AKIS_WITHOUT_DATA, &instance, err);
    aw_scope_close(shield);
    *admitted = rc == AW_OK && seeker->passes(instance, seeker->asker->origin);
    akis_instance_unref(instance);
    return rc ?: aw_canceled();
}

int akis_judge_row(akis_judge *judge, const akis_row *row, bool *admitted, aw_error *err)
{
    const akis_workflow *workflow = nullptr;
    int rc = find_revision(judge, &row->definition, &workflow, err);
    ruling *r = workflow ? find_ruling(judge, workflow, row->state) : nullptr;
    if (!r || is_settled_by(judge, r, row)) {
        *admitted = r && r->admits_strangers;
        if (r && !*admitted && ++r->refusals == REFUSALS_TO_SIEVE && judge->sieved < MAX_SIEVED)
            add_to_sieve(judge, r);
        return rc;
    }
    widen_probe(judge, r->reach);
    return read_and_judge(judge->seeker, &row->hit.id, admitted, err);
}

void akis_judge_free(akis_judge *judge)
{
    aw_map_free(&judge->revisions);
    aw_map_free(&judge->rulings);
    aw_arena_free(&judge->arena);
}
