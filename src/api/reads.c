/* An instance, its data and its incidents. */
#include "api/routes.h"
#include "api/shapes.h"
#include "engine/history.h"
#include "json/write.h"

enum { PAGE_SIZE = 20, MAX_PAGE_SIZE = 100 };

int akis_with_instance(akis_exchange *x, akis_extent extent, akis_instance_route *route,
                       aw_error *err)
{
    akis_instance *instance = NULL;
    int rc = akis_engine_read(x->api->engine, &x->address, extent, &instance, err)
                 ?: route(x, instance, err);
    akis_instance_unref(instance);
    return rc;
}

static void put_metadata(aw_buf *out, const char *path, const akis_instance *instance)
{
    akis_begin_object(out, "metadata");
    akis_put_string(out, "currentState", instance->state->key);
    akis_put_string(out, "effectiveState", instance->state->key);
    akis_put_status(out, "status", instance->status);
    akis_put_status(out, "effectiveStatus", instance->status);
    akis_put_string(out, "type", "R");
    akis_put_state_types(out, "currentStateType", "currentStateSubType", instance->state);
    akis_put_state_types(out, "effectiveStateType", "effectiveStateSubType", instance->state);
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

/* Writes the version of the data that the request asks for, and gives its tag. */
static int put_asked_data(aw_buf *out, const char *name, akis_exchange *x,
                          const akis_instance *instance, akis_tag *entity, aw_error *err)
{
    akis_doc *data;
    int64_t writes;
    int rc =
        akis_history_data(x->api->engine, instance, akis_query(x, "version"), &data, &writes, err);
    if (rc != AW_OK) {
        aw_buf_free(out);
        return rc;
    }
    if (data || !instance->damage)
        akis_put_doc_aside(out, name, data);
    akis_put_json(out, "extensions", AW_STR("{}"));
    *entity = akis_entity_tag(instance, writes);
    akis_doc_unref(data);
    return AW_OK;
}

static int send_instance(akis_exchange *x, const akis_instance *instance, aw_error *err)
{
    aw_buf out = {0};
    akis_begin_object(&out, NULL);
    akis_put_id(&out, "id", &instance->id);
    akis_put_string(&out, "key", instance->key);
    akis_put_string(&out, "flow", instance->workflow->key);
    akis_put_string(&out, "domain", instance->workflow->domain);
    akis_put_string(&out, "flowVersion", instance->workflow->version);
    akis_put_json(&out, "tags", instance->tags ? akis_doc_text(instance->tags) : AW_STR("[]"));
    put_metadata(&out, akis_instance_path(x, &instance->id), instance);

    akis_tag tag = akis_instance_tag(instance), entity;
    int rc = put_asked_data(&out, "attributes", x, instance, &entity, err);
    if (rc == AW_OK)
        akis_send_tagged(x, &out, &tag, &entity);
    return rc;
}

static int send_data(akis_exchange *x, const akis_instance *instance, aw_error *err)
{
    aw_buf out = {0};
    akis_tag entity;
    akis_begin_object(&out, NULL);
    int rc = put_asked_data(&out, "data", x, instance, &entity, err);
    if (rc == AW_OK)
        akis_send_tagged(x, &out, &entity, &entity);
    return rc;
}

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    return value < least ? least : value > most ? most : value;
}

static int send_incidents(akis_exchange *x, const akis_instance *instance, aw_error *err)
{
    int64_t page = 1, size = PAGE_SIZE;
    akis_messages found;
    int rc = akis_query_int(x, "page", &page, err) ?: akis_query_int(x, "pageSize", &size, err);
    page = clamp(page, 1, INT32_MAX);
    size = clamp(size, 1, MAX_PAGE_SIZE);
    if (rc == AW_OK)
        rc = akis_engine_incidents(x->api->engine, instance, (page - 1) * size, size + 1, &x->arena,
                                   &found, err);
    if (rc != AW_OK)
        return rc;

    aw_buf out = {0};
    akis_begin_object(&out, NULL);
    akis_put_bool(&out, "hasActiveIncident", instance->status == AKIS_FAULTED);
    akis_begin_array(&out, "items");
    for (size_t i = 0; i < found.count && i < (size_t)size; i++)
        akis_put_json(&out, NULL, found.items[i].text);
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
    akis_messages found = {0};
    int rc = instance->status == AKIS_FAULTED
                 ? akis_engine_incidents(x->api->engine, instance, 0, 1, &x->arena, &found, err)
                 : AW_OK;
    if (rc != AW_OK || !found.count)
        return rc ?: aw_fail(err, AKIS_NO_INCIDENT, "the instance has no open incident");
    akis_send(x, 200, found.items[0].text);
    return AW_OK;
}

int akis_route_instance(akis_exchange *x, aw_error *err)
{
    return akis_with_instance(x, AKIS_WITH_DATA, send_instance, err);
}

int akis_route_data(akis_exchange *x, aw_error *err)
{
    return akis_with_instance(x, AKIS_WITH_DATA, send_data, err);
}

int akis_route_incidents(akis_exchange *x, aw_error *err)
{
    return akis_with_instance(x, AKIS_WITHOUT_DATA, send_incidents, err);
}

int akis_route_active_incident(akis_exchange *x, aw_error *err)
{
    return akis_with_instance(x, AKIS_WITHOUT_DATA, send_active_incident, err);
}
