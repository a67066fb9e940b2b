#include "tasks/notification.h"

#include "base/aside.h"
#include "base/text.h"
#include "tasks/dapr.h"
#include "json/write.h"

#include <aw/crypto.h>
#include <openssl/hmac.h>

/* Of the binding, as in vNext, and of the connection that stands for it. */
#define PREFIX "vnext-notification-"

enum { MAX_ANSWER_BYTES = 1 << 20 };

static void add_channel(akis_channels *channels, aw_str name, aw_arena *arena)
{
    for (size_t i = 0; i < channels->count; i++) {
        if (aw_str_is(name, channels->names[i]))
            return;
    }
    char *lower = aw_arena_dup(arena, name);
    for (char *c = lower; *c; c++)
        *c = aw_lower(*c);
    channels->names[channels->count++] = lower;
}

akis_channels akis_channels_of(akis_value *config, aw_arena *arena)
{
    akis_channels channels = {};
    AKIS_JSON_EACH_ITEM(name, akis_get(config, "channels")) {
        add_channel(&channels, akis_value_str(name), arena);
    }
    if (akis_get_bool(config, "includeStateChannel"))
        add_channel(&channels, AW_STR(AKIS_STATE_CHANNEL), arena);
    return channels;
}

static int find(const akis_connections *connections, const char *channel,
                akis_connection **connection, aw_error *err)
{
    char *name = aw_format(PREFIX "%s", channel);
    int rc = akis_dapr_find(connections, name, connection, err);
    if (rc == AW_OK && *connection != connections->sidecar && !(*connection)->webhook_key.size)
        rc = aw_fail(err, AW_INVALID, "the connection \"%s\" needs a webhookSecret to sign with",
                     name);
    free(name);
    return rc;
}

int akis_check_channel(const akis_connections *connections, const char *channel, aw_error *err)
{
    akis_connection *connection;
    return find(connections, channel, &connection, err);
}

typedef struct {
    akis_value *notification;
    const char *id, *channel;
    int64_t *retry_after_ms;
    aw_buf url, body;
    akis_call_headers headers;
} sending;

static void shape_for_binding(sending *s, const akis_connection *sidecar)
{
    akis_dapr_operation operation = {
        .name = akis_get_string(s->notification, "operation"),
        .data = akis_get(s->notification, "data"),
        .metadata = akis_get(s->notification, "metadata"),
        .content_type = "application/json",
    };
    akis_id_parse(aw_str_of(s->id), &operation.key);
    akis_dapr_put_operation(&s->body, &operation);
    akis_dapr_add_binding_url(&s->url, sidecar,
                              aw_arena_printf(&s->headers.arena, PREFIX "%s", s->channel));
}

/* The scheme of Standard Webhooks. */
static void sign(sending *s, aw_str key)
{
    aw_buf text = {};
    unsigned char mac[AW_SHA256_BYTES];
    const char *now = aw_arena_printf(&s->headers.arena, "%lld", (long long)(aw_wall_ms() / 1000));
    aw_buf_printf(&text, "%s.%s.%s", s->id, now, s->body.data);
    if (!HMAC(EVP_sha256(), key.data, (int)key.size, (const unsigned char *)text.data, text.size,
              mac, nullptr))
        aw_panic("OpenSSL cannot compute an HMAC");
    aw_buf_truncate(&text, 0);
    aw_buf_add(&text, AW_STR("v1,"));
    akis_base64_encode((aw_str){(const char *)mac, sizeof mac}, &text);
    akis_offer_header(&s->headers, "webhook-id", aw_str_of(s->id));
    akis_offer_header(&s->headers, "webhook-timestamp", aw_str_of(now));
    akis_offer_header(&s->headers, "webhook-signature", aw_buf_str(&text));
    aw_buf_free(&text);
}

static void shape_for_webhook(sending *s, const akis_connection *connection)
{
    akis_begin_object(&s->body, nullptr);
    akis_put_string(&s->body, "type",
                    aw_arena_printf(&s->headers.arena, "notification.%s", s->channel));
    akis_put_value(&s->body, "timestamp", akis_get(s->notification, "time"));
    akis_put_value(&s->body, "operation", akis_get(s->notification, "operation"));
    akis_put_value(&s->body, "metadata", akis_get(s->notification, "metadata"));
    akis_put_value(&s->body, "data", akis_get(s->notification, "data"));
    akis_end_object(&s->body);
    akis_connection_add_url(&s->url, connection, "");
    sign(s, connection->webhook_key);
}

static int send_with(akis_ticket *ticket, bool is_sidecar, sending *s, size_t bytes, aw_error *err)
{
    aw_scope *aside = akis_step_aside(bytes);
    (is_sidecar ? shape_for_binding : shape_for_webhook)(s, ticket->connection);
    akis_step_back(aside);
    akis_offer_header(&s->headers, "Idempotency-Key", aw_str_of(s->id));
    akis_offer_header(&s->headers, "User-Agent", AW_STR(AKIS_USER_AGENT));
    aw_fetch_request request = {.url = s->url.data,
                                .headers = s->headers.all,
                                .json = aw_buf_str(&s->body),
                                .max_body_bytes = MAX_ANSWER_BYTES};
    return akis_dapr_post(ticket, request, s->retry_after_ms, err);
}

int akis_send_notification(const akis_task_env *env, akis_doc *notification,
                           int64_t *retry_after_ms, aw_error *err)
{
    akis_value *root = akis_doc_await_root(notification);
    sending s = {root, akis_get_string(root, "id"), akis_get_string(root, "channel"),
                 .retry_after_ms = retry_after_ms};
    akis_connection *connection;
    void *ticket = nullptr;
    int rc = find(env->connections, s.channel, &connection, err);
    if (rc == AW_OK && (rc = akis_ticket_take_at(connection, &ticket)) != AW_OK)
        aw_error_set(err, rc, "%s", aw_status_text(rc));
    if (rc == AW_OK)
        rc = send_with(ticket, connection == env->connections->sidecar, &s,
                       akis_doc_size(notification), err);
    akis_ticket_return(ticket);
    aw_buf_free(&s.url);
    aw_buf_free(&s.body);
    akis_call_headers_free(&s.headers);
    return rc;
}

static int check(akis_value *config, aw_error *err)
{
    akis_value *channels = akis_get(config, "channels");
    int rc = akis_check_task_members(&akis_notification_task, config, err)
                 ?: akis_check_list_of_lines(config, "channels", err);
    if (rc == AW_OK && yyjson_arr_size(channels) > AKIS_MAX_CHANNELS)
        rc = aw_fail(err, AW_INVALID, "there may be at most %d channels", AKIS_MAX_CHANNELS);
    if (rc == AW_OK && !yyjson_is_bool(akis_get(config, "includeStateChannel")))
        rc = aw_fail(err, AW_INVALID, "includeStateChannel must be true or false");
    AKIS_JSON_EACH_ITEM(name, channels) {
        rc = rc ?: akis_dapr_check_name("a channel", akis_value_str(name), err);
    }
    return rc;
}

static int check_reach(const akis_connections *connections, akis_value *config, aw_error *err)
{
    aw_arena arena = {};
    akis_channels channels = akis_channels_of(config, &arena);
    int rc = AW_OK;
    for (size_t i = 0; rc == AW_OK && i < channels.count; i++) {
        rc = akis_check_channel(connections, channels.names[i], err);
        if (rc != AW_OK && strcmp(channels.names[i], AKIS_STATE_CHANNEL) == 0)
            aw_error_wrap(err, "unless includeStateChannel is false");
    }
    aw_arena_free(&arena);
    return rc;
}

/* The engine performs it, since it calls scripts and writes into the outbox. */
const akis_task_type akis_notification_task = {
    .number = 10,
    .name = "Notification",
    .title = "a notification",
    .supported = true,
    .members = "channels includeStateChannel",
    .defaults = "{\"channels\":[],\"includeStateChannel\":true}",
    .check = check,
    .check_reach = check_reach,
};
