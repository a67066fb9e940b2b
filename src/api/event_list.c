/* The events of a workflow, for operators. What they carry is never shown. */
#include "api/offers.h"
#include "api/paging.h"
#include "api/routes.h"
#include "base/text.h"
#include "engine/fields.h"

static void put_event(aw_buf *out, const akis_event_record *event)
{
    akis_begin_object(out, nullptr);
    akis_put_int(out, "number", event->number);
    if (event->id)
        akis_put_redacted_string(out, "id", event->id);
    akis_put_string(out, "action", event->transition ? "transition" : "start");
    akis_put_string(out, "transitionKey", event->transition);
    akis_put_set_id(out, "instanceId", &event->instance);
    if (event->key)
        akis_put_redacted_string(out, "instanceKey", event->key);
    akis_put_str(out, "status", akis_word_at(AKIS_EVENT_STATUSES, event->status));
    akis_put_string(out, "reason", event->reason);
    akis_put_time(out, "receivedAt", event->received_ms);
    akis_put_time(out, "expiresAt", event->due_ms);
    akis_put_time(out, "endedAt", event->ended_ms);
    akis_end_object(out);
}

static int read_status(const akis_exchange *x, akis_event_status *status, aw_error *err)
{
    const char *word = akis_query(x, "status") ?: "";
    int index = *word ? akis_word_index(AKIS_EVENT_STATUSES, aw_str_of(word)) : 0;
    if (index < 0)
        return aw_fail(err, AKIS_BAD_REQUEST,
                       "status must be waiting, applied, expired or dropped, not \"%s\"", word);
    *status = (akis_event_status)index;
    return AW_OK;
}

int akis_route_event_list(akis_exchange *x, aw_error *err)
{
    akis_store *store = akis_engine_env_of(x->api->engine)->store;
    const char *instance = akis_query(x, "instance");
    akis_event_search search = {x->address.domain, x->address.flow,
                                .instance = instance && *instance ? instance : nullptr};
    akis_event_records found;
    akis_paging page;
    int rc = akis_require_admin(x, err)
                 ?: akis_catalog_knows(akis_catalog_of(x), search.domain, search.flow, err)
                 ?: read_status(x, &search.status, err) ?: akis_read_paging(x, &page, err);
    if (rc != AW_OK)
        return rc;
    search.skip = (int64_t)page.skip;
    search.limit = (int64_t)page.size + 1;
    if ((rc = store->list_events(store, &search, &x->arena, &found, err)) != AW_OK)
        return rc;

    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_begin_array(&out, "items");
    for (size_t i = 0; i < found.count && i < page.size; i++)
        put_event(&out, &found.items[i]);
    akis_end_array(&out);
    akis_put_paging(&out, page, page.skip + found.count);
    akis_end_object(&out);
    akis_send_json(x, 200, &out);
    return AW_OK;
}
