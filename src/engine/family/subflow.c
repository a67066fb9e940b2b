/* Starts a subflow, and tells an instance's relatives of its end. */
#include "engine/codec.h"
#include "engine/family/letters.h"
#include "engine/scene.h"
#include "model/overrides.h"
#include "json/headers.h"
#include "json/labels.h"
#include "json/merge.h"
#include "json/write.h"

#include <inttypes.h>

static void put_tag(aw_buf *out, const char *name, const char *value)
{
    char *tag = value ? aw_format("%s:%s", name, value) : nullptr;
    akis_put_string(out, nullptr, tag);
    free(tag);
}

akis_doc *akis_child_tags(const akis_instance *parent, akis_value *more)
{
    aw_buf out = {};
    akis_begin_array(&out, nullptr);
    put_tag(&out, "parent.key", parent->key);
    put_tag(&out, "parent.domain", parent->workflow->domain);
    put_tag(&out, "parent.flow", parent->workflow->key);
    put_tag(&out, "root.instance",
            akis_id_text(parent->kin.type ? &parent->kin.root : &parent->id).chars);
    AKIS_JSON_EACH_ITEM(tag, more) {
        akis_put_value(&out, nullptr, tag);
    }
    akis_end_array(&out);
    return akis_doc_take(&out);
}

/* The chain's own, with the headers that the mapping adds. Where there is no caller, the parent's
 * starter stands in. */
static akis_doc *child_origin(const akis_instance *parent, akis_doc *origin, akis_value *headers)
{
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_begin_object(&out, "headers");
    AKIS_JSON_EACH_MEMBER(name, value, headers) {
        char *lower = aw_str_dup(akis_value_str(name));
        for (char *c = lower; *c; c++)
            *c = aw_lower(*c);
        if (akis_value_text(value).data) {
            akis_put_name(&out, aw_str_of(lower));
            akis_put_str(&out, nullptr, akis_value_text(value));
        }
        free(lower);
    }
    akis_end_object(&out);
    if (!origin) {
        akis_begin_object(&out, "caller");
        akis_put_string(&out, "id", parent->creator.id);
        akis_put_string(&out, "subject", parent->creator.subject);
        akis_put_json(&out, "roles", AW_STR("[]"));
        akis_end_object(&out);
    }
    akis_end_object(&out);
    akis_doc *added = akis_doc_take(&out);
    akis_doc *both = akis_merge_docs(origin, added, AKIS_NULL_KEEPS_OLD);
    akis_doc_unref(added);
    return both;
}

int akis_map_subflow(const akis_scene *scene, akis_handler handler, akis_doc **result,
                     aw_error *err)
{
    akis_program *mapping = scene->instance->state->subflow->mapping;
    int rc = akis_exports(mapping, handler)
                 ? akis_scene_respond(scene, mapping, handler, result, err)
                 : AW_OK;
    akis_value *made = akis_doc_root(*result), *data = akis_get_loosely(made, "data");
    if (data && !yyjson_is_obj(data))
        rc = aw_fail(err, AKIS_SCRIPT_FAILED, "the handler's data must be an object, not %s",
                     akis_value_kind(data));
    return rc;
}

static int check_input(akis_value *input, aw_error *err)
{
    int rc = akis_check_line(akis_get_loosely(input, "key"), "key", AKIS_MAX_KEY_CHARACTERS, err)
                 ?: akis_check_tags(akis_get_loosely(input, "tags"), err)
                 ?: akis_check_headers(akis_get_loosely(input, "headers"), err);
    return rc == AW_OK ? rc : AKIS_SCRIPT_FAILED;
}

static akis_doc *write_start(const akis_instance *parent, const akis_hop *hop,
                             const akis_workflow *child, akis_doc *mapped)
{
    akis_value *input = akis_doc_root(mapped);
    const char *key = yyjson_get_str(akis_get_loosely(input, "key"));
    akis_kin kin = akis_kin_under(parent, 'S');
    key = key && *key ? key : parent->key;
    kin.borrows_key = key && aw_str_equal(aw_str_of(key), aw_str_of(parent->key));
    akis_doc *origin =
        child_origin(parent, hop->command.origin, akis_get_loosely(input, "headers"));
    akis_doc *tags = akis_child_tags(parent, akis_get_loosely(input, "tags"));

    aw_buf out = {};
    akis_begin_letter(&out, AKIS_DO_START, &parent->id, origin);
    akis_put_id(&out, "definition", &child->revision);
    akis_encode_kin(&out, &kin);
    akis_put_string(&out, "key", key);
    akis_put_doc(&out, "tags", tags);
    aw_scope *aside = akis_step_aside(akis_doc_size(mapped));
    akis_put_value(&out, "payload", akis_get_loosely(input, "data"));
    akis_end_object(&out);
    akis_step_back(aside);
    akis_kin_free(&kin);
    akis_doc_unref(origin);
    akis_doc_unref(tags);
    return akis_doc_take(&out);
}

static int choose_child(const akis_run *run, const akis_workflow **child, aw_error *err)
{
    const akis_instance *parent = run->instance;
    const akis_engine_env *env = &run->engine->env;
    if (parent->kin.type == 'S' && (int64_t)parent->kin.ancestor_count >= env->limits->depth)
        return aw_fail(err, AKIS_TOO_DEEP, "subflows would nest past the limit of %" PRId64,
                       env->limits->depth);
    int rc = akis_engine_catch_up(run->engine, nullptr, nullptr, err)
                 ?: akis_resolve_subflow(env->catalog, parent->workflow, parent->state, child, err);
    if (rc == AW_OK && parent->workflow->forgets && !(*child)->forgets)
        return aw_fail(err, AKIS_CHILD_KEEPS_HISTORY,
                       "it must have \"history\": \"none\", as its parent has");
    return rc ?: akis_store_revision(run->engine, *child, err);
}

int akis_start_subflow(akis_run *run, akis_hop *hop)
{
    akis_instance *parent = run->instance;
    akis_scene scene = akis_scene_of(run, hop);
    const akis_workflow *child = nullptr;
    akis_doc *mapped = nullptr;
    aw_error err;
    int rc = choose_child(run, &child, &err)
                 ?: akis_map_subflow(&scene, AKIS_INPUT_HANDLER, &mapped, &err)
                 ?: check_input(akis_doc_root(mapped), &err);
    if (rc == AW_OK) {
        akis_doc *letter = write_start(parent, hop, child, mapped);
        parent->branch = (akis_branch){akis_id_next(&run->engine->ids, aw_wall_ms()), .open = true,
                                       .depth = hop->depth};
        akis_post_letter(run, &parent->branch.id, letter)->passes_turn = true;
    } else {
        aw_error_wrap(&err, "the subflow \"%s\" cannot start", parent->state->subflow->process.key);
        rc = akis_fail_hop(run, hop, rc == AKIS_SCRIPT_FAILED ? AKIS_MAPPING_FAILED : rc, &err);
    }
    akis_doc_unref(mapped);
    return rc;
}

int akis_end_children(akis_run *run, const akis_hop *hop, bool all, bool undoes, aw_error *err)
{
    akis_instance *parent = run->instance;
    akis_instances children = {};
    int rc = all ? akis_engine_children(run->engine, parent, &children, err) : AW_OK;
    if (rc == AW_OK && undoes && parent->state->subflow && (all || parent->branch.open))
        akis_call_subflow_debts(run);
    for (size_t i = 0; rc == AW_OK && i < children.count; i++) {
        const akis_instance *child = children.items[i];
        bool awaited = akis_is_open_branch(parent, &child->id);
        if (child->status != AKIS_COMPLETED && !awaited)
            akis_post_errand(run, &child->id, AKIS_DO_END, hop->command.origin, nullptr);
    }
    if (rc == AW_OK && parent->branch.open) {
        akis_post_errand(run, &parent->branch.id, AKIS_DO_END, hop->command.origin, nullptr);
        parent->branch.open = false;
    }
    akis_instances_free(&children);
    return rc;
}

void akis_tell_relatives(akis_run *run)
{
    const akis_instance *instance = run->instance;
    if (instance->branch.open)
        akis_post_errand(run, &instance->branch.id, AKIS_DO_FAULT, nullptr, nullptr);
    if (instance->kin.type != 'S')
        return;
    akis_doc *origin = instance->hop ? instance->hop->command.origin : run->ended_by;
    akis_doc *passed = origin ? akis_without_credentials(origin) : nullptr;
    akis_doc *notice = akis_write_end_notice(instance, instance->revision + 1, passed);
    akis_post_letter(run, &instance->kin.ancestors[0], notice)->passes_turn =
        instance->status == AKIS_COMPLETED && !instance->incidents;
    akis_doc_unref(passed);
}
