#include "tasks/dapr.h"

#include "base/secrets.h"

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

/* `text` ends in a NUL. */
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

int akis_dapr_publish(akis_connection *sidecar, const char *pubsub, const char *topic, aw_str json,
                      int64_t timeout_ms, aw_error *err)
{
    aw_arena arena = {};
    aw_buf url = {};
    akis_connection_add_url(&url, sidecar,
                            aw_arena_printf(&arena, "v1.0/publish/%s/%s", pubsub, topic));
    aw_fetch_request request = {.url = url.data, .json = json, .timeout_ms = timeout_ms};
    aw_response *answer = nullptr;
    int rc = akis_ticket_fetch(&(akis_ticket){.connection = sidecar}, request, &answer, err);
    if (rc == AW_OK && answer->status / 100 != 2)
        rc = aw_fail(err, AW_REFUSED, "HTTP %d: %s", answer->status,
                     akis_dapr_cause(answer, &arena) ?: aw_http_reason(answer->status));
    aw_response_free(answer);
    aw_buf_free(&url);
    aw_arena_free(&arena);
    return rc;
}
