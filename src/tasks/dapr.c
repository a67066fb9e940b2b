#include "tasks/dapr.h"

#include "base/secrets.h"
#include "json/write.h"

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum { MAX_NAME_BYTES = 253, MAX_TOPIC_BYTES = 1024, MAX_REFUSAL_BYTES = 16 * 1024 };

int akis_dapr_connect(akis_connection *sidecar, const char *url, const char *token,
                      aw_client *sibling, aw_error *err)
{
    if (!aw_url_is_below(url, url) || strpbrk(url, " #?"))
        return aw_fail(err, AW_INVALID,
                       "--dapr takes the sidecar's HTTP address, like http://127.0.0.1:3500, with "
                       "no user and no query");
    aw_str secret = aw_str_trim(aw_str_of(token));
    if (secret.size && !aw_header_is_valid(AW_STR("dapr-api-token"), secret))
        return aw_fail(err, AW_INVALID, "DAPR_API_TOKEN must be one line of text");
    if (secret.size)
        akis_hide_secret(secret);

    sidecar->name = "Dapr";
    sidecar->base_url = aw_arena_dup(&sidecar->arena, aw_str_of(url));
    sidecar->turns = (aw_semaphore){SIZE_MAX, {.what = "a turn at the sidecar"}};
    sidecar->client = aw_client_new(&(aw_client_options){.proxy = "", .sibling = sibling});
    akis_offer_header(&sidecar->headers, "dapr-api-token", secret);
    return AW_OK;
}

int akis_dapr_find(const akis_connections *connections, const char *name, akis_connection **found,
                   aw_error *err)
{
    akis_connection *connection =
        akis_sidecar_of(connections) ?: akis_connection_named(connections, aw_str_of(name));
    if (!connection)
        return aw_fail(err, AW_INVALID,
                       "there is no way to \"%s\": give the address of Dapr's sidecar with --dapr, "
                       "or add a connection of that name to connections.json",
                       name);
    int rc = akis_check_soundness(connection, err);
    if (rc == AW_OK)
        *found = connection;
    return rc;
}

static bool is_made_of(aw_str text, const char *allowed, size_t most_bytes)
{
    return text.size && text.size <= most_bytes && strspn(text.data, allowed) == text.size;
}

int akis_dapr_check_name(const char *what, aw_str name, aw_error *err)
{
    if (is_made_of(name, LETTERS_AND_DIGITS "-_.", MAX_NAME_BYTES) && *name.data != '.')
        return AW_OK;
    return aw_fail(err, AW_INVALID,
                   "%s must be up to %d letters, digits, dots, hyphens and underscores, and not "
                   "begin with a dot",
                   what, MAX_NAME_BYTES);
}

/* The sidecar tidies the path and takes the topic from it undecoded, so escapes would not help. */
int akis_dapr_check_topic(const char *what, aw_str topic, aw_error *err)
{
    bool valid = is_made_of(topic, LETTERS_AND_DIGITS "-_.~:@$+=,/", MAX_TOPIC_BYTES);
    for (aw_str rest = topic, part; valid && aw_str_next(&rest, '/', &part);)
        valid = part.size && !aw_str_is(part, ".") && !aw_str_is(part, "..");
    return valid ? AW_OK
                 : aw_fail(err, AW_INVALID,
                           "%s must be up to %d letters, digits and any of -_.~:@$+=, with single "
                           "slashes between its parts",
                           what, MAX_TOPIC_BYTES);
}

void akis_dapr_add_binding_url(aw_buf *out, const akis_connection *sidecar, const char *binding)
{
    akis_connection_add_url(out, sidecar, "v1.0/bindings/");
    aw_buf_add(out, aw_str_of(binding));
}

void akis_dapr_add_topic_url(aw_buf *out, const akis_connection *sidecar, const char *pubsub,
                             const char *topic)
{
    akis_connection_add_url(out, sidecar, "v1.0/publish/");
    aw_buf_printf(out, "%s/%s", pubsub, topic);
}

int akis_dapr_check_metadata(akis_value *metadata, aw_error *err)
{
    if (metadata && !yyjson_is_obj(metadata))
        return aw_fail(err, AW_INVALID, "metadata must be an object, not %s",
                       akis_value_kind(metadata));
    AKIS_JSON_EACH_MEMBER(name, value, metadata) {
        if (!yyjson_get_len(name) || !akis_is_line(akis_value_str(name), MAX_NAME_BYTES))
            return aw_fail(err, AW_INVALID,
                           "a name in metadata must be one line of 1 to %d characters",
                           MAX_NAME_BYTES);
        if (yyjson_is_ctn(value))
            return aw_fail(err, AW_INVALID, "\"%s\" in metadata must be text, not %s",
                           yyjson_get_str(name), akis_value_kind(value));
    }
    return AW_OK;
}

void akis_dapr_put_metadata(aw_buf *out, akis_value *metadata, const char *left_out)
{
    AKIS_JSON_EACH_MEMBER(name, value, metadata) {
        if (yyjson_is_null(value) || akis_is_among(left_out, akis_value_str(name)))
            continue;
        akis_put_name(out, akis_value_str(name));
        akis_put_str(out, nullptr, akis_value_text(value));
    }
}

void akis_dapr_put_operation(aw_buf *out, const akis_dapr_operation *operation)
{
    akis_begin_object(out, nullptr);
    akis_put_string(out, "operation", operation->name);
    akis_begin_object(out, "metadata");
    akis_dapr_put_metadata(out, operation->metadata, operation->left_out ?: "");
    if (!akis_get_loosely(operation->metadata, "Idempotency-Key"))
        akis_put_id(out, "Idempotency-Key", &operation->key);
    if (!akis_get_loosely(operation->metadata, "Content-Type"))
        akis_put_string(out, "Content-Type", operation->content_type);
    akis_end_object(out);
    akis_put_value(out, "data", operation->data);
    akis_end_object(out);
}

const char *akis_dapr_cause(const aw_response *answer, aw_arena *arena)
{
    if (answer->status == 401 && aw_str_is(aw_str_trim(answer->body), "invalid api token"))
        return "the sidecar wants another token in DAPR_API_TOKEN";

    akis_doc *doc = nullptr;
    if (answer->status / 100 != 2 && answer->body.size <= MAX_REFUSAL_BYTES)
        akis_doc_parse(answer->body, 16, &doc, nullptr);
    const char *code = akis_get_string(akis_doc_root(doc), "errorCode"), *cause = nullptr;
    if (code && strncmp(code, "ERR_", strlen("ERR_")) == 0)
        cause = aw_arena_printf(arena, "%s: %s", code,
                                akis_get_string(akis_doc_root(doc), "message") ?: "");
    akis_doc_unref(doc);
    return cause;
}

int akis_dapr_post(akis_ticket *ticket, aw_fetch_request request, int64_t *retry_after_ms,
                   aw_error *err)
{
    aw_response *answer = nullptr;
    request.redirect = AW_REDIRECT_MANUAL;
    int rc = akis_ticket_fetch(ticket, request, &answer, err);
    if (rc == AW_OK && answer->status / 100 != 2) {
        aw_arena arena = {};
        aw_buf cause = {};
        akis_redact_with(
            &cause, aw_str_of(akis_dapr_cause(answer, &arena) ?: aw_http_reason(answer->status)),
            &(akis_secrecy){.more = ticket->tokens, .more_count = ticket->token_count});
        rc = aw_fail(err, AW_REFUSED, "HTTP %d: %s", answer->status, aw_buf_str(&cause).data);
        if (retry_after_ms)
            aw_retry_after_parse(aw_headers_get(answer->headers, "retry-after"), aw_wall_ms(),
                                 retry_after_ms);
        aw_buf_free(&cause);
        aw_arena_free(&arena);
    }
    aw_response_free(answer);
    return rc;
}

int akis_dapr_publish(akis_connection *sidecar, const char *pubsub, const char *topic, aw_str json,
                      int64_t timeout_ms, aw_error *err)
{
    aw_buf url = {};
    akis_dapr_add_topic_url(&url, sidecar, pubsub, topic);
    aw_fetch_request request = {.url = url.data, .json = json, .timeout_ms = timeout_ms};
    int rc = akis_dapr_post(&(akis_ticket){.connection = sidecar}, request, nullptr, err);
    aw_buf_free(&url);
    return rc;
}
