#include "model/overrides.h"

#include "base/aside.h"
#include "base/error.h"
#include "base/text.h"

/* Where the parent's files stand among the child's. */
#define PARENT_FOLDER "$parent/"

typedef yyjson_mut_val part;

typedef struct {
    yyjson_mut_doc *doc; /* A copy of the child's bundle. */
    const akis_workflow *parent;
    const akis_subflow *subflow;
    aw_arena arena;
} patcher;

static part *get(part *object, const char *name)
{
    yyjson_mut_obj_iter at = yyjson_mut_obj_iter_with(object);
    for (part *key; (key = yyjson_mut_obj_iter_next(&at));) {
        part *value = yyjson_mut_obj_iter_get_val(key);
        if (aw_str_is(aw_str_of(yyjson_mut_get_str(key)), name) && !yyjson_mut_is_null(value))
            return value;
    }
    return nullptr;
}

static void unset(part *object, const char *name)
{
    yyjson_mut_obj_iter at = yyjson_mut_obj_iter_with(object);
    for (part *key; (key = yyjson_mut_obj_iter_next(&at));) {
        if (aw_str_is(aw_str_of(yyjson_mut_get_str(key)), name))
            yyjson_mut_obj_iter_remove(&at);
    }
}

static void set(const patcher *p, part *object, const char *name, part *value)
{
    if (!value)
        return;
    unset(object, name);
    yyjson_mut_obj_add_val(p->doc, object, name, value);
}

static part * override(const patcher *p, part *object, akis_value *from, const char *name)
{
    part *value = yyjson_val_mut_copy(p->doc, akis_get_loosely(from, name));
    set(p, object, name, value);
    return value;
}

/* A reference is an object, or just a key. */
static const char *key_of(part *reference)
{
    return yyjson_mut_get_str(get(reference, "key") ?: reference);
}

static akis_value *entry_for(akis_value *by_key, part *keyed)
{
    return key_of(keyed) ? akis_get(by_key, key_of(keyed)) : nullptr;
}

static void swap_view(const patcher *p, part *choice, akis_value *swaps)
{
    part *view = get(choice, "view");
    akis_value *swap = entry_for(swaps, view)
                           ?: entry_for(akis_get_loosely(p->subflow->overrides, "views"), view)
                           ?: entry_for(p->subflow->view_overrides, view);
    if (!swap || yyjson_is_null(swap))
        return;
    part *reference = yyjson_mut_obj(p->doc);
    set(p, reference, "domain", yyjson_mut_str(p->doc, p->parent->domain));
    set(p, reference, "key", yyjson_mut_str(p->doc, yyjson_get_str(swap)));
    override(p, reference, swap, "domain");
    override(p, reference, swap, "key");
    override(p, reference, swap, "version");
    set(p, choice, "view", reference);
}

/* Calls `each` for the items of a list, or once for what is not one. */
static void for_each(const patcher *p, part *list, akis_value *arg,
                     void (*each)(const patcher *p, part *item, akis_value *arg))
{
    yyjson_mut_arr_iter at = yyjson_mut_arr_iter_with(list);
    for (part *item; (item = yyjson_mut_arr_iter_next(&at));)
        each(p, item, arg);
    if (yyjson_mut_is_obj(list))
        each(p, list, arg);
}

/* Choices may stand in any of these, one within another. */
static void swap_views(const patcher *p, part *owner, akis_value *swaps)
{
    static const char *const holders[] = {"view", "views", "rules", "default"};
    for (size_t i = 0; i < AW_COUNT(holders); i++)
        for_each(p, get(owner, holders[i]), swaps, swap_views);
    swap_view(p, owner, swaps);
}

static void patch_transition(const patcher *p, part *transition, akis_value *all)
{
    akis_value *overrides = entry_for(akis_get_loosely(all, "transitions"), transition);
    override(p, transition, overrides, "roles");
    swap_views(p, transition, akis_get_loosely(overrides, "views"));
}

static void patch_state(const patcher *p, part *state, akis_value *all)
{
    akis_value *overrides = entry_for(akis_get_loosely(all, "states"), state);
    override(p, state, overrides, "queryRoles");
    swap_views(p, state, akis_get_loosely(overrides, "views"));
    for_each(p, get(state, "transitions"), all, patch_transition);

    part *poll = get(get(state, "interaction"), "longPoll");
    akis_value *given = akis_get_loosely(akis_get_loosely(overrides, "interaction"), "longPoll");
    override(p, poll, given, "fallbackTimeoutSeconds");
    if (!get(poll, "rule"))
        override(p, poll, given, "roles");
}

/* Has the path of one of the parent's scripts lead to it from the child's definition. */
static void relocate(patcher *p, part *location, const char *child_path)
{
    const char *parent_path = akis_get_string(akis_doc_root(p->parent->bundle), "path");
    const char *given = yyjson_mut_get_str(location);
    char *found = akis_is_javascript(given) ? akis_path_beside(parent_path, given) : nullptr;
    if (!found)
        return;
    const char *path = aw_arena_printf(&p->arena, PARENT_FOLDER "%s", found);
    for (const char *at = child_path; (at = strchr(at, '/')); at++)
        path = aw_arena_printf(&p->arena, "../%s", path);
    yyjson_mut_set_str(location, path);
    free(found);
}

static void borrow(patcher *p, part *bundle, const char *shelf, const char *prefix)
{
    part *own = get(bundle, shelf);
    AKIS_JSON_EACH_MEMBER(name, value, akis_get(akis_doc_root(p->parent->bundle), shelf)) {
        const char *as = aw_arena_printf(&p->arena, "%s%s", prefix, yyjson_get_str(name));
        if (!yyjson_mut_obj_get(own, as))
            yyjson_mut_obj_add_val(p->doc, own, as, yyjson_val_mut_copy(p->doc, value));
    }
}

static akis_doc *patch(const akis_workflow *parent, const akis_subflow *subflow,
                       const akis_workflow *child, bool inherits_readers)
{
    static const char *const lists[] = {"sharedTransitions", "cancel", "exit", "updateData"};
    patcher p = {yyjson_mut_doc_new(nullptr), parent, .subflow = subflow};
    part *bundle = yyjson_val_mut_copy(p.doc, akis_doc_root(child->bundle));
    part *attributes = get(get(bundle, "definition"), "attributes");
    for_each(&p, get(attributes, "states"), subflow->overrides, patch_state);
    for (size_t i = 0; i < AW_COUNT(lists); i++)
        for_each(&p, get(attributes, lists[i]), subflow->overrides, patch_transition);

    if (inherits_readers)
        set(&p, attributes, AKIS_INHERITS_READERS, yyjson_mut_true(p.doc));
    part *script = get(override(&p, attributes, subflow->overrides, "timeout"), "mapping");
    relocate(&p, get(script, "location") ?: script, yyjson_mut_get_str(get(bundle, "path")));
    if (script)
        borrow(&p, bundle, "files", PARENT_FOLDER);
    borrow(&p, bundle, "components", "");

    size_t size;
    char *text = yyjson_mut_val_write(bundle, 0, &size);
    if (!text)
        aw_panic("out of memory");
    akis_doc *patched = akis_doc_of((aw_str){text, size});
    free(text);
    yyjson_mut_doc_free(p.doc);
    aw_arena_free(&p.arena);
    return patched;
}

int akis_resolve_subflow(akis_catalog *catalog, const akis_workflow *parent,
                         const akis_state *state, const akis_workflow **child, aw_error *err)
{
    const akis_subflow *subflow = state->subflow;
    const akis_reference *to = &subflow->process;
    const akis_workflow *plain;
    int rc = akis_catalog_resolve(catalog, to->domain, to->key, to->version, &plain, err);
    if (rc != AW_OK)
        return rc;
    bool inherits = !plain->query_roles.count &&
                    (parent->inherits_readers || akis_readers_in(parent, state).count);
    if (!inherits && !subflow->overrides && !subflow->view_overrides) {
        *child = plain;
        return AW_OK;
    }

    akis_id revision = AKIS_DIGEST(akis_id_bytes(&plain->revision),
                                   akis_id_bytes(&parent->revision), aw_str_of(state->key));
    if ((*child = akis_catalog_revision(catalog, &revision)))
        return AW_OK;
    aw_scope *aside = akis_step_aside(akis_doc_size(plain->bundle) + akis_doc_size(parent->bundle));
    akis_doc *bundle = patch(parent, subflow, plain, inherits);
    akis_step_back(aside);
    rc = akis_catalog_restore(catalog, &revision, bundle, child, err);
    akis_doc_unref(bundle);
    return rc == AW_OK ? rc
                       : aw_fail(err, AKIS_BAD_DEFINITION, "with its overrides, %s", err->message);
}
