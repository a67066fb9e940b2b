/* A workflow's schedule and what has become of its ticks, for those who operate the server. */
#include "api/offers.h"
#include "base/text.h"
#include "engine/schedule_ledger.h"
#include "json/write.h"

enum { TICKS_SHOWN = 5 };

static void put_definition(aw_buf *out, const akis_workflow *workflow)
{
    const akis_schedule *schedule = workflow->schedule;
    akis_put_string(out, "version", workflow->version);
    akis_put_string(out, "cron", schedule->line);
    akis_put_string(out, "timeZone", schedule->zone_name);
    akis_put_str(out, "overlap", akis_word_at(AKIS_OVERLAPS, schedule->overlap));
    akis_put_str(out, "catchUp", akis_word_at(AKIS_CATCH_UPS, schedule->catch_up));
    aw_scope *aside = akis_step_aside(akis_doc_size(schedule->data));
    akis_put_redacted(out, "data", akis_doc_root(schedule->data));
    akis_step_back(aside);
}

static void put_future(aw_buf *out, const akis_schedule *schedule, const akis_ledger *ledger)
{
    bool seen = akis_id_compare(&ledger->timing, &schedule->timing) == 0;
    int64_t tick_ms = aw_wall_ms();
    if (seen && ledger->through_ms > tick_ms) /* The clock has been put back. */
        tick_ms = ledger->through_ms;
    akis_put_time(out, "since", seen ? ledger->since_ms : 0);
    akis_begin_array(out, "next");
    for (int i = 0; i < TICKS_SHOWN; i++) {
        if ((tick_ms = akis_cron_next(&schedule->cron, tick_ms)) == INT64_MAX)
            break;
        akis_put_time(out, nullptr, tick_ms);
    }
    akis_end_array(out);
}

static void put_last(aw_buf *out, akis_exchange *x, const akis_ledger *ledger)
{
    akis_begin_object(out, "last");
    akis_put_time(out, "scheduledAt", ledger->started_ms);
    akis_begin_object(out, "instance");
    akis_put_id(out, "id", &ledger->instance);
    akis_put_string(out, "key", akis_key_of_tick(ledger->flow, ledger->started_ms).chars);
    akis_put_string(out, "href",
                    aw_arena_printf(&x->arena, "/api/v1/%s/workflows/%s/instances/%s",
                                    ledger->domain, ledger->flow,
                                    akis_id_text(&ledger->instance).chars));
    akis_end_object(out);
    akis_end_object(out);
}

static int route_schedule(akis_exchange *x, aw_error *err)
{
    const akis_workflow *workflow;
    int rc = akis_require_admin(x, err)
                 ?: akis_catalog_resolve(akis_catalog_of(x), x->address.domain, x->address.flow,
                                         nullptr, &workflow, err);
    if (rc != AW_OK)
        return rc;
    if (!workflow->schedule)
        return aw_fail(err, AKIS_NOT_DECLARED, "version %s of the workflow \"%s\" has no schedule",
                       workflow->version, workflow->key);
    akis_ledger ledger;
    rc = akis_ledger_read(x->api->engine, workflow->domain, workflow->key, &ledger, err);
    if (rc != AW_OK)
        return rc;

    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    put_definition(&out, workflow);
    put_future(&out, workflow->schedule, &ledger);
    if (akis_id_is_set(&ledger.instance))
        put_last(&out, x, &ledger);
    akis_put_unstarted(&out, &ledger);
    akis_end_object(&out);
    akis_send_json(x, 200, &out);
    return AW_OK;
}

const akis_route_entry akis_schedule_routes[] = {
    {"GET", AKIS_WORKFLOW_PATH "/schedule", route_schedule, false},
    {},
};
