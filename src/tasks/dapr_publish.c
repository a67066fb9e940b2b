/* A message to a topic of one of Dapr's brokers. */
#include "base/text.h"
#include "tasks/dapr_task.h"
#include "json/write.h"

#define EVENT_ID "cloudevent.id"

static int check(akis_value *config, aw_error *err)
{
    int rc = akis_check_dapr_options(&akis_dapr_publish_task, config, "pubSubName", err)
                 ?: akis_check_lines(config, "topic", err)
                 ?: akis_dapr_check_metadata(akis_get_loosely(config, "metadata"), err);
    const char *topic = akis_option(config, "topic");
    if (rc != AW_OK || !topic)
        return rc;
    if (strchr(topic, '/') && yyjson_equals_str(akis_get(config, "pubSubName"), "bulk"))
        return aw_fail(err, AW_INVALID,
                       "with the pubSubName \"bulk\", Dapr would take the topic's first part for "
                       "another broker");
    return akis_dapr_check_topic("topic", aw_str_of(topic), err);
}

/* Dapr does not pass the Idempotency-Key on, so it is the event's id too. */
static void add_metadata(aw_buf *url, akis_value *metadata, const akis_id *key)
{
    akis_id_chars ours = akis_id_text(key);
    aw_str id = akis_value_text(akis_get_loosely(metadata, EVENT_ID));
    akis_add_escaped(url, "?metadata." EVENT_ID "=", id.size ? id : aw_str_of(ours.chars));
    AKIS_JSON_EACH_MEMBER(name, value, metadata) {
        if (yyjson_is_null(value) || aw_str_is(akis_value_str(name), EVENT_ID))
            continue;
        akis_add_escaped(url, "&metadata.", akis_value_str(name));
        akis_add_escaped(url, "=", akis_value_text(value));
    }
}

static int shape(const akis_task_call *call, akis_outgoing *out, aw_error *err)
{
    akis_value *request = call->request;
    int rc =
        akis_need_option(request, "pubSubName", err) ?: akis_need_option(request, "topic", err);
    if (rc != AW_OK)
        return rc;
    akis_dapr_add_topic_url(&out->url, out->connection, akis_option(request, "pubSubName"),
                            akis_option(request, "topic"));
    add_metadata(&out->url, akis_get(request, "metadata"), &call->idempotency_key);
    akis_put_value(&out->json, nullptr, akis_get(request, "data"));
    if (!out->json.size)
        aw_buf_add(&out->json, AW_STR("null"));
    out->fetch.method = "POST";
    out->fetch.redirect = AW_REDIRECT_MANUAL;
    return AW_OK;
}

static void put_answer(akis_reply *reply, const aw_response *answer)
{
    if (answer->status / 100 == 2)
        akis_reply_data(reply, AW_STR("{\"published\":true}"));
    else
        akis_reply_through_sidecar(reply, answer);
}

static void put_facts(aw_buf *out, akis_value *request)
{
    akis_put_redacted_string(out, "PubSubName", akis_option(request, "pubSubName"));
    akis_put_redacted_string(out, "Topic", akis_option(request, "topic"));
}

static int perform(const akis_task_call *call, akis_doc **response)
{
    static const akis_http_manner manner = {&akis_dapr_publish_task, shape, put_answer, put_facts};
    return akis_perform_http(&manner, call, response);
}

const akis_task_type akis_dapr_publish_task = {
    .number = 4,
    .name = "DaprPubSub",
    .alias = "publish",
    .title = "a publish",
    .supported = true,
    .members = "pubSubName topic data metadata " AKIS_DAPR_MEMBERS,
    .defaults = "{\"pubSubName\":\"\",\"topic\":\"\",\"metadata\":{}," AKIS_DAPR_DEFAULTS "}",
    .required = "pubSubName topic",
    .partner = "pubSubName",
    .check = check,
    .check_reach = akis_need_sidecar,
    .reserve = akis_take_sidecar_ticket,
    .release = akis_ticket_return,
    .perform = perform,
};
