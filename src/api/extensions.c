/* Extensions: tasks that add to what a read of an instance gives. */
#include "api/offers.h"
#include "json/write.h"

#include <aw/flow.h>

enum { AT_ONCE = 8 };

typedef struct {
    akis_scene scene;
    akis_workflows chosen;
    akis_doc **answers;
} extending;

/* The values of every `extensions` parameter, between commas. */
static aw_buf names_asked(const akis_exchange *x)
{
    aw_buf names = {};
    for (size_t i = 0; i < x->query.count; i++) {
        const aw_header *pair = &x->query.items[i];
        if (*pair->value && aw_str_is(aw_str_of(pair->name), "extensions"))
            aw_buf_printf(&names, "%s%s", names.size ? "," : "", pair->value);
    }
    return names;
}

static int run_one(size_t index, void *arg, aw_error *err)
{
    const extending *e = arg;
    akis_scene scene = e->scene;
    scene.function = e->chosen.items[index];
    int rc = akis_run_function(&scene, &e->answers[index], err);
    return rc == AKIS_FUNCTION_FAILED ? akis_explain_failure(&scene, AKIS_EXTENSION_FAILED, err)
                                      : rc;
}

static akis_doc *gather(const extending *e)
{
    size_t bytes = 0;
    for (size_t i = 0; i < e->chosen.count; i++)
        bytes += akis_doc_size(e->answers[i]);
    aw_buf out = {};
    aw_scope *aside = akis_step_aside(bytes);
    akis_begin_object(&out, nullptr);
    for (size_t i = 0; i < e->chosen.count; i++)
        akis_put_value(&out, e->chosen.items[i]->function->slot,
                       akis_get(akis_doc_root(e->answers[i]), "data"));
    akis_end_object(&out);
    akis_step_back(aside);
    return akis_doc_take(&out);
}

static int run_all(extending *e, akis_doc **results, aw_error *err)
{
    size_t count = e->chosen.count;
    akis_instance *whole = nullptr;
    e->answers = aw_alloc(count * sizeof(akis_doc *));
    int rc = akis_complete_scene(&e->scene, &whole, err)
                 ?: count == 1 ? run_one(0, e, err)
                               : aw_concurrent_map(count, AT_ONCE, run_one, e, err);
    if (rc == AW_OK)
        *results = gather(e);
    for (size_t i = 0; i < count; i++)
        akis_doc_unref(e->answers[i]);
    free(e->answers);
    akis_instance_unref(whole);
    return rc;
}

int akis_run_extensions(akis_exchange *x, const akis_instance *instance, akis_read_scope scope,
                        akis_doc **results, aw_error *err)
{
    *results = nullptr;
    if (!akis_may_extend(akis_catalog_of(x), instance->workflow))
        return AW_OK;
    extending e = {.scene = {x->api->engine, instance, .origin = akis_origin_of(x)}};
    aw_buf names = names_asked(x);

    /* An extension may read an instance in its turn, and must not thereby run itself. */
    bool by_task = akis_get_bool(akis_doc_root(e.scene.origin), "internal");
    akis_extension_wish wish = {aw_buf_str(&names), scope, .only_named = by_task};
    int rc = akis_choose_extensions(akis_catalog_of(x), instance->workflow, &wish, &e.chosen, err);
    if (rc != AW_OK)
        rc = aw_fail(err, AKIS_EXTENSION_FAILED, "an extension cannot run: %s", err->message);
    else if (e.chosen.count)
        rc = run_all(&e, results, err);
    free(e.chosen.items);
    aw_buf_free(&names);
    return rc;
}

static int send_extensions(akis_exchange *x, const akis_instance *instance, aw_error *err)
{
    akis_doc *results;
    int rc = akis_run_extensions(x, akis_leaf(instance), AKIS_SINGLE_READ, &results, err);
    if (rc != AW_OK)
        return rc;
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_doc_aside(&out, "extensions", results);
    akis_end_object(&out);
    akis_doc_unref(results);
    akis_send_json(x, 200, &out);
    return AW_OK;
}

static int route_extensions(akis_exchange *x, aw_error *err)
{
    return akis_with_instance(x, AKIS_WITH_DATA, send_extensions, err);
}

const akis_route_entry akis_extension_routes[] = {
    {"GET", AKIS_INSTANCE_PATH "/functions/extensions", route_extensions, false},
    {},
};
