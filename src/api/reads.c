/* An instance, its data and its incidents. */
#include "api/routes.h"
#include "api/shapes.h"
#include "engine/versions.h"
#include "json/write.h"

enum { PAGE_SIZE = 20, MAX_PAGE_SIZE = 100 };

int akis_require_reader(akis_exchange *x, const akis_instance *instance, aw_error *err)
{
    return akis_may_read(instance, akis_origin_of(x))
               ? AW_OK
               : aw_fail(err, AKIS_FORBIDDEN, "the caller may not read this instance");
}

int akis_with_instance(akis_exchange *x, akis_extent extent, akis_instance_route *route,
                       aw_error *err)
{
    akis_instance *instance = nullptr;
    int rc = akis_engine_read(x->api->engine, &x->address, extent, &instance, err)
                 ?: akis_require_reader(x, instance, err) ?: route(x, instance, err);
    akis_instance_unref(instance);
    return rc;
}

int akis_send_unless_failed(akis_exchange *x, aw_buf *out, int rc)
{
    if (rc == AW_OK)
        akis_send_json(x, 200, out);
    else
        aw_buf_free(out);
    return rc;
}

static void put_metadata(aw_buf *out, const char *path, const akis_instance *instance)
{
    const akis_state *effective = akis_leaf(instance)->state;
    akis_begin_object(out, "metadata");
    akis_put_string(out, "currentState", instance->state->key);
    akis_put_string(out, "effectiveState", effective->key);
    akis_put_status(out, "status", instance->status);
    akis_put_status(out, "effectiveStatus", akis_effective_status(instance));
    akis_put_str(out, "type", (aw_str){&(char){akis_instance_type(instance)}, 1});
    akis_put_id(out, "parentId", instance->kin.ancestors);
    akis_put_state_types(out, "currentStateType", "currentStateSubType", instance->state);
    akis_put_state_types(out, "effectiveStateType", "effectiveStateSubType", effective);
    akis_put_string(out, "stage", instance->stage);
    if (instance->writes)
        akis_put_string(out, "dataVersion", akis_data_version(instance).chars);
    akis_put_time(out, "createdAt", instance->created_ms);
    akis_put_time(out, "modifiedAt", instance->modified_ms);
    akis_put_time(out, "completedAt", instance->completed_ms);
    if (instance->completed_ms)
        akis_put_seconds(out, "duration", instance->completed_ms - instance->created_ms);
    akis_put_string(out, "createdBy", instance->creator.id);
    akis_put_string(out, "createdByBehalfOf", instance->creator.subject);
    akis_put_string(out, "modifiedBy", instance->modifier.id);
    akis_put_string(out, "modifiedByBehalfOf", instance->modifier.subject);
    akis_put_incident_links(out, path, instance);
    akis_end_object(out);
}

/* What a read shows of an instance's data. */
typedef struct {
    const char *name, *version;
    akis_read_scope scope;
    const akis_instance *extended; /* Whose extensions are shown. */
    akis_tag tag, entity;          /* The first is told apart by what the caller is shown. */
} contents;

static void vary(akis_tag *tag, const akis_doc *shown)
{
    aw_scope *aside = akis_step_aside(akis_doc_size(shown));
    *tag = akis_tag_of(aw_str_of(tag->chars), (int64_t)aw_hash(akis_doc_text(shown), 0));
    akis_step_back(aside);
}

static int put_contents(aw_buf *out, akis_exchange *x, const akis_instance *instance, contents *c,
                        aw_error *err)
{
    akis_doc *data = nullptr, *extensions = nullptr;
    int64_t writes;
    int rc = akis_data_at(x->api->engine, instance, c->version, &data, &writes, err)
                 ?: akis_run_extensions(x, c->extended ?: instance, c->scope, &extensions, err);
    if (rc == AW_OK) {
        akis_doc *visible = akis_visible_data(instance, data, akis_origin_of(x));
        if (data || !instance->damage)
            akis_put_doc_aside(out, c->name, visible);
        akis_put_doc_aside(out, "extensions", extensions);
        c->entity = akis_entity_tag(instance, writes);
        c->tag = *c->tag.chars ? c->tag : c->entity;
        if (visible != data)
            vary(&c->tag, visible);
        if (extensions)
            vary(&c->tag, extensions);
        akis_doc_unref(visible);
    }
    akis_doc_unref(data);
    akis_doc_unref(extensions);
    return rc;
}

/* Leaves the object open. */
static void put_identity(aw_buf *out, akis_exchange *x, const akis_instance *instance)
{
    akis_begin_object(out, nullptr);
    akis_put_id(out, "id", &instance->id);
    akis_put_string(out, "key", instance->key);
    akis_put_string(out, "flow", instance->workflow->key);
    akis_put_string(out, "domain", instance->workflow->domain);
    akis_put_string(out, "flowVersion", instance->workflow->version);
    akis_put_json(out, "tags", instance->tags ? akis_doc_text(instance->tags) : AW_STR("[]"));
    put_metadata(out, akis_path_of(x, instance), instance);
}

int akis_put_list_item(aw_buf *out, akis_exchange *x, const akis_instance *instance, aw_error *err)
{
    contents c = {"attributes", .scope = AKIS_LIST_READ};
    put_identity(out, x, instance);
    int rc = put_contents(out, x, instance, &c, err);
    akis_put_string(out, "entityEtag", c.entity.chars);
    akis_end_object(out);
    return rc;
}

static int send_contents(akis_exchange *x, aw_buf *out, const akis_instance *instance, contents *c,
                         aw_error *err)
{
    c->version = akis_query(x, "version");
    c->scope = AKIS_SINGLE_READ;
    int rc = put_contents(out, x, instance, c, err);
    if (rc == AW_OK)
        akis_send_tagged(x, out, &c->tag, &c->entity);
    else
        aw_buf_free(out);
    return rc;
}

static int send_instance(akis_exchange *x, const akis_instance *instance, aw_error *err)
{
    aw_buf out = {};
    put_identity(&out, x, instance);
    return send_contents(x, &out, instance,
                         &(contents){"attributes", .tag = akis_instance_tag(instance)}, err);
}

static int send_data(akis_exchange *x, const akis_instance *instance, aw_error *err)
{
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    return send_contents(x, &out, instance, &(contents){"data", .extended = akis_leaf(instance)},
                         err);
}

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    return value < least ? least : value > most ? most : value;
}

/* A message may quote any field. */
static int read_incidents(akis_exchange *x, const akis_instance *instance, int64_t skip,
                          int64_t limit, akis_messages *found, aw_error *err)
{
    return akis_engine_incidents(x->api->engine, instance, skip, limit,
                                 akis_sees_all(instance, akis_origin_of(x)), &x->arena, found, err);
}

static int send_incidents(akis_exchange *x, const akis_instance *instance, aw_error *err)
{
    int64_t page = 1, size = PAGE_SIZE;
    akis_messages found;
    int rc = akis_query_int(x, "page", &page, err) ?: akis_query_int(x, "pageSize", &size, err);
    page = clamp(page, 1, INT32_MAX);
    size = clamp(size, 1, MAX_PAGE_SIZE);
    if (rc == AW_OK)
        rc = read_incidents(x, instance, (page - 1) * size, size + 1, &found, err);
    if (rc != AW_OK)
        return rc;

    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_bool(&out, "hasActiveIncident", akis_has_incident(instance));
    akis_begin_array(&out, "items");
    for (size_t i = 0; i < found.count && i < (size_t)size; i++)
        akis_put_json(&out, nullptr, found.items[i].text);
    akis_end_array(&out);
    akis_put_int(&out, "page", page);
    akis_put_int(&out, "pageSize", size);
    akis_put_bool(&out, "hasNext", found.count > (size_t)size);
    akis_end_object(&out);
    akis_send_json(x, 200, &out);
    return AW_OK;
}

static int send_active_incident(akis_exchange *x, const akis_instance *instance, aw_error *err)
{
    akis_messages found = {};
    int rc = akis_has_incident(instance) ? read_incidents(x, instance, 0, 1, &found, err) : AW_OK;
    if (rc != AW_OK || !found.count)
        return rc ?: aw_fail(err, AKIS_NO_INCIDENT, "the instance has no open incident");
    akis_send(x, 200, found.items[0].text);
    return AW_OK;
}

static int route_instance(akis_exchange *x, aw_error *err)
{
    return akis_with_instance(x, AKIS_WITH_DATA, send_instance, err);
}

static int route_data(akis_exchange *x, aw_error *err)
{
    return akis_with_instance(x, AKIS_WITH_DATA, send_data, err);
}

static int route_incidents(akis_exchange *x, aw_error *err)
{
    return akis_with_instance(x, AKIS_WITHOUT_DATA, send_incidents, err);
}

static int route_active_incident(akis_exchange *x, aw_error *err)
{
    return akis_with_instance(x, AKIS_WITHOUT_DATA, send_active_incident, err);
}

const akis_route_entry akis_read_routes[] = {
    {"GET", AKIS_INSTANCE_PATH, route_instance, false},
    {"GET", AKIS_INSTANCE_PATH "/functions/data", route_data, false},
    {"GET", AKIS_INSTANCE_PATH "/incidents", route_incidents, false},
    {"GET", AKIS_INSTANCE_PATH "/incidents/active", route_active_incident, false},
    {},
};
