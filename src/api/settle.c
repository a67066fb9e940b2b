/* An operator settles a task whose outcome is unknown. */
#include "engine/settle.h"

#include "api/routes.h"
#include "api/writes.h"
#include "base/text.h"
#include "engine/tasks/effect.h"
#include "json/write.h"

static int check_members(akis_value *body, aw_error *err)
{
    AKIS_JSON_EACH_MEMBER(name, value, body) {
        aw_str text = akis_value_str(name);
        if (akis_word_index("outcome data task item", text) < 0)
            return aw_fail(err, AKIS_BAD_REQUEST,
                           "a settlement has outcome, data, task and item, but no \"%.40s\"",
                           text.data);
        if (!aw_str_is(text, "data") && !yyjson_is_str(value) && !yyjson_is_null(value))
            return aw_fail(err, AKIS_BAD_REQUEST, "%s must be a string, not %s", text.data,
                           akis_value_kind(value));
    }
    return AW_OK;
}

/* With its names spelt as the engine expects them. */
static int read_settlement(akis_value *body, akis_doc **settlement, aw_error *err)
{
    int outcome = akis_word_index(AKIS_SETTLED, akis_value_str(akis_get_loosely(body, "outcome")));
    int rc = check_members(body, err);
    if (rc != AW_OK)
        return rc;
    if (outcome < 0)
        return aw_fail(err, AKIS_BAD_REQUEST, "outcome must be succeeded, failed or notSent");
    if (outcome == AKIS_NOT_SENT && akis_get_loosely(body, "data"))
        return aw_fail(err, AKIS_BAD_REQUEST, "a call that was not sent has no data");

    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_str(&out, "outcome", akis_word_at(AKIS_SETTLED, (size_t)outcome));
    akis_put_value(&out, "task", akis_get_loosely(body, "task"));
    akis_put_value(&out, "item", akis_get_loosely(body, "item"));
    akis_put_value(&out, "data", akis_get_loosely(body, "data"));
    akis_end_object(&out);
    *settlement = akis_doc_take(&out);
    return AW_OK;
}

static int route_settle(akis_exchange *x, aw_error *err)
{
    akis_doc *body = nullptr, *settlement = nullptr;
    int rc = akis_require_admin(x, err);
    aw_scope *aside = akis_step_aside(x->request->body.size);
    rc = rc ?: akis_read_body(x, &body, err) ?: read_settlement(akis_doc_root(body), &settlement, err);
    akis_doc_unref(body);
    akis_step_back(aside);
    return rc ?: akis_submit_mending(x, akis_engine_settle, settlement, err);
}

const akis_route_entry akis_settle_routes[] = {
    {"POST", AKIS_INSTANCE_PATH "/settle", route_settle, false},
    {},
};
