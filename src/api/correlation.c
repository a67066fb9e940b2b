/* The tree of all the instances that one has started. */
#include "api/offers.h"
#include "api/shapes.h"
#include "json/write.h"

enum { MAX_DEPTH = 20 };

/* Whose children are being written, and how far down they are. */
typedef struct {
    aw_buf *out;
    akis_exchange *x;
    const akis_instance *parent;
    int depth;
} branch;

static int put_child(void *arg, akis_instance *child, aw_error *err);

static void put_identity(aw_buf *out, akis_exchange *x, const akis_instance *instance)
{
    akis_put_id(out, "id", &instance->id);
    akis_put_string(out, "flow", instance->workflow->key);
    akis_put_string(out, "domain", instance->workflow->domain);
    akis_put_string(out, "flowVersion", instance->workflow->version);
    akis_put_link(out, nullptr, akis_path_of(x, instance), "");
}

static void put_unresolved(aw_buf *out, const char *reason)
{
    akis_put_bool(out, "resolved", false);
    akis_put_string(out, "unresolvedReason", reason);
    akis_put_json(out, "children", AW_STR("[]"));
}

/* What only its readers may know. The instance comes with its family. */
static int put_inside(aw_buf *out, akis_exchange *x, const akis_instance *instance, int depth,
                      aw_error *err)
{
    akis_put_string(out, "key", instance->key);
    akis_put_string(out, "ownState", instance->state->key);
    akis_put_string(out, "currentState", (depth ? akis_leaf(instance) : instance)->state->key);
    akis_put_status(out, "status", instance->status);
    if (depth == MAX_DEPTH && instance->workflow->has_children) {
        put_unresolved(out, "depth-exceeded");
        return AW_OK;
    }

    akis_put_bool(out, "resolved", true);
    akis_begin_array(out, "children");
    int rc = akis_engine_each_child(x->api->engine, instance, put_child,
                                    &(branch){out, x, instance, depth + 1}, err);
    akis_end_array(out);
    return rc;
}

static int put_child(void *arg, akis_instance *child, aw_error *err)
{
    const branch *b = arg;
    aw_buf *out = b->out;
    akis_exchange *x = b->x;

    /* Who may read it can depend on its data and its family, which it was listed without. */
    akis_instance *whole = nullptr;
    if (akis_awaits_child(child) || child->workflow->guards_by_data) {
        int rc = akis_engine_read_id(x->api->engine, &child->id, AKIS_WITHOUT_DATA, &whole, err);
        if (rc != AW_OK)
            return rc;
        child = whole;
    }

    int rc = AW_OK;
    akis_begin_object(out, nullptr);
    put_identity(out, x, child);
    akis_put_correlation(out, b->parent, child);
    if (akis_may_see_child(child, akis_origin_of(x)))
        rc = put_inside(out, x, child, b->depth, err);
    else
        put_unresolved(out, "forbidden");
    akis_end_object(out);
    akis_instance_unref(whole);
    return rc;
}

static int send_tree(akis_exchange *x, const akis_instance *instance, aw_error *err)
{
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_begin_object(&out, "root");
    put_identity(&out, x, instance);
    akis_put_bool(&out, "isCompleted", akis_is_terminal(instance));
    int rc = put_inside(&out, x, instance, 0, err);
    akis_end_object(&out);
    akis_end_object(&out);
    return akis_send_unless_failed(x, &out, rc);
}

int akis_route_correlation(akis_exchange *x, aw_error *err)
{
    return akis_with_instance(x, AKIS_WITHOUT_DATA, send_tree, err);
}
