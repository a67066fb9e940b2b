#include "tasks/oauth.h"

#include "base/log.h"
#include "base/text.h"
#include "tasks/task.h"

#include <openssl/evp.h>

static constexpr int USUAL_LIFE_S = 300; /* When the server names none. */
static constexpr int LONGEST_LIFE_S = 86400;

enum {
    MAX_ANSWER_BYTES = 60 * 1024, /* It is parsed on the loop. */
    MAX_ANSWER_NESTING = 16,
    LONGEST_MARGIN_MS = 60000,
    FIRST_PAUSE_MS = 250,
    LONGEST_PAUSE_MS = 10000,
    NS_PER_MS = 1000000,
};

/* RFC 6749, 5.2. Nothing else of a refusal is quoted, since it may repeat the credentials. */
#define ERROR_CODES                                                                                \
    "invalid_request invalid_client invalid_grant unauthorized_client unsupported_grant_type "     \
    "invalid_scope invalid_target access_denied"

struct akis_oauth {
    const char *name, *token_url;
    aw_client *client;
    int64_t timeout_ms;
    aw_buf form;
    char *basic; /* The Authorization header, or null. */

    char *token;
    int64_t stale_ns, expires_ns;
    aw_error failure; /* Of the last fetch. */

    /* Failed fetches and refused tokens since a token last worked. They space the fetches out. */
    int64_t pause_ms, not_before_ns;

    bool fetching;
    uint64_t fetches; /* That have ended. */
    aw_cond fetched;
    aw_scope *scope; /* A fetch outlives the call that began it. */
};

static void note_setback(akis_oauth *oauth, int64_t asked_ms)
{
    int64_t pause_ms = asked_ms > oauth->pause_ms ? asked_ms : oauth->pause_ms;
    pause_ms = pause_ms < LONGEST_PAUSE_MS ? pause_ms : LONGEST_PAUSE_MS;
    oauth->not_before_ns = aw_now_ns() + pause_ms * NS_PER_MS;
    oauth->pause_ms = pause_ms * 2 ?: FIRST_PAUSE_MS;
}

static void drop_token(akis_oauth *oauth)
{
    free(oauth->token);
    oauth->token = nullptr;
}

/* Some servers give `expires_in` as a string. */
static int64_t life_ms(akis_value *grant)
{
    aw_str text = akis_value_text(akis_get(grant, "expires_in"));
    double seconds = text.size ? strtod(text.data, nullptr) : USUAL_LIFE_S;
    return seconds > LONGEST_LIFE_S ? LONGEST_LIFE_S * INT64_C(1000)
           : seconds > 0            ? (int64_t)(seconds * 1000)
                                    : 0;
}

static int take_grant(akis_oauth *oauth, akis_value *grant, int64_t asked_ns, aw_error *err)
{
    aw_str token = aw_str_trim(akis_value_str(akis_get(grant, "access_token")));
    aw_str type = akis_value_str(akis_get(grant, "token_type"));
    if (!token.size || !aw_header_is_valid(AW_STR("Authorization"), token))
        return aw_fail(err, AW_NETWORK, "the token server's answer has no usable access_token");
    if (type.size && !aw_str_is(type, "Bearer") && !aw_str_is(type, "BearerToken"))
        return aw_fail(err, AW_NETWORK, "the token server's token_type is not Bearer");

    int64_t lasts_ms = life_ms(grant);
    int64_t margin_ms = lasts_ms / 5 < LONGEST_MARGIN_MS ? lasts_ms / 5 : LONGEST_MARGIN_MS;
    drop_token(oauth);
    oauth->token = aw_str_dup(token);
    oauth->expires_ns = asked_ns + lasts_ms * NS_PER_MS;
    oauth->stale_ns = oauth->expires_ns - margin_ms * NS_PER_MS;
    return AW_OK;
}

static int explain_refusal(int status, akis_value *refusal, aw_error *err)
{
    aw_str code = akis_value_str(akis_get(refusal, "error"));
    bool known = akis_word_index(ERROR_CODES, code) >= 0;
    return aw_fail(err, AW_NETWORK, "the token server answered HTTP %d %s", status,
                   known ? code.data : aw_http_reason(status));
}

static int ask(akis_oauth *oauth, int64_t *retry_after_ms, aw_error *err)
{
    const aw_header headers[] = {{"Content-Type", "application/x-www-form-urlencoded"},
                                 {"Accept", "application/json"},
                                 {"User-Agent", AKIS_USER_AGENT},
                                 {"Authorization", oauth->basic}};
    aw_fetch_request request = {
        .url = oauth->token_url,
        .headers = {headers, AW_COUNT(headers) - !oauth->basic},
        .body = aw_buf_str(&oauth->form),
        .timeout_ms = oauth->timeout_ms,
        .max_body_bytes = MAX_ANSWER_BYTES,
        .redirect = AW_REDIRECT_MANUAL,
        .once = true, /* For a new connection: a stale one would fail all who wait. */
    };
    int64_t asked_ns = aw_now_ns();
    aw_response *answer = nullptr;
    int rc = aw_fetch(oauth->client, &request, &answer, err);
    if (rc != AW_OK)
        return err->status = rc == AW_TIMEOUT ? rc : AW_NETWORK;

    akis_doc *body = nullptr;
    akis_doc_parse(answer->body, MAX_ANSWER_NESTING, &body, nullptr);
    aw_retry_after_parse(aw_headers_get(answer->headers, "retry-after"), aw_wall_ms(),
                         retry_after_ms);
    rc = answer->status / 100 == 2 ? take_grant(oauth, akis_doc_root(body), asked_ns, err)
                                   : explain_refusal(answer->status, akis_doc_root(body), err);
    akis_doc_unref(body);
    aw_response_free(answer);
    return rc;
}

/* A token that was only about to expire serves on until it does. */
static void note_failure(akis_oauth *oauth, const aw_error *cause, int64_t retry_after_ms)
{
    aw_error_set(&oauth->failure, cause->status, "the connection \"%s\" has no token: %s",
                 oauth->name, cause->message);
    akis_log("warning", "%s", oauth->failure.message);
    note_setback(oauth, retry_after_ms);
    if (aw_now_ns() >= oauth->expires_ns)
        drop_token(oauth);
    oauth->stale_ns =
        oauth->not_before_ns < oauth->expires_ns ? oauth->not_before_ns : oauth->expires_ns;
}

static int fetch_token(void *arg)
{
    akis_oauth *oauth = arg;
    int64_t pause_ms = (oauth->not_before_ns - aw_now_ns()) / NS_PER_MS, retry_after_ms = 0;
    aw_error err;
    if (pause_ms > 0)
        aw_sleep(pause_ms);
    if (ask(oauth, &retry_after_ms, &err) != AW_OK && !aw_canceled())
        note_failure(oauth, &err, retry_after_ms);
    oauth->fetching = false;
    oauth->fetches++;
    aw_cond_broadcast(&oauth->fetched);
    return AW_OK;
}

static int await_fetch(akis_oauth *oauth, aw_error *err)
{
    uint64_t ended = oauth->fetches;
    if (!oauth->fetching) {
        oauth->fetching = true;
        if (aw_spawn(oauth->scope, "token", fetch_token, oauth) != AW_OK) {
            oauth->fetching = false;
            return aw_fail(err, AW_NETWORK, "there is no room for the task that fetches a token");
        }
    }
    while (oauth->fetches == ended) {
        int rc = aw_cond_wait(&oauth->fetched, AW_FOREVER);
        if (rc != AW_OK)
            return aw_fail(err, rc, "%s while waiting for a token", aw_status_text(rc));
    }
    return oauth->token ? AW_OK : aw_fail(err, oauth->failure.status, "%s", oauth->failure.message);
}

int akis_oauth_token(akis_oauth *oauth, char **token, aw_error *err)
{
    int rc = oauth->token && aw_now_ns() < oauth->stale_ns ? AW_OK : await_fetch(oauth, err);
    if (rc == AW_OK)
        *token = aw_strdup(oauth->token);
    return rc;
}

void akis_oauth_accepted(akis_oauth *oauth)
{
    if (oauth->token && oauth->stale_ns > oauth->not_before_ns)
        oauth->pause_ms = 0;
}

void akis_oauth_refused(akis_oauth *oauth, const char *token)
{
    if (!oauth->token || strcmp(oauth->token, token) != 0)
        return;
    drop_token(oauth);
    note_setback(oauth, 0);
}

/* Both parts are percent-encoded first: RFC 6749, 2.3.1. */
static char *basic_header(const akis_oauth_options *options)
{
    aw_buf pair = {};
    akis_add_escaped(&pair, "", aw_str_of(options->client_id));
    akis_add_escaped(&pair, ":", aw_str_of(options->client_secret));
    char *encoded = aw_alloc(pair.size / 3 * 4 + 5);
    EVP_EncodeBlock((unsigned char *)encoded, (unsigned char *)pair.data, (int)pair.size);
    akis_hide_secret(aw_str_of(encoded));
    char *header = aw_format("Basic %s", encoded);
    free(encoded);
    aw_buf_free(&pair);
    return header;
}

static void add_field(aw_buf *form, const char *lead, const char *value)
{
    if (value)
        akis_add_escaped(form, lead, aw_str_of(value));
}

akis_oauth *akis_oauth_new(const akis_oauth_options *options, const char *name, aw_client *client,
                           int64_t timeout_ms)
{
    akis_oauth *oauth = aw_alloc(sizeof *oauth);
    *oauth = (akis_oauth){name,
                          options->token_url,
                          client,
                          timeout_ms,
                          .failure = {AW_NETWORK, "the token was refused"},
                          .fetched.what = "a token",
                          .scope = aw_scope_new()};
    akis_hide_secret(aw_str_of(options->client_secret));
    add_field(&oauth->form, "grant_type=", "client_credentials");
    add_field(&oauth->form, "&scope=", options->scope);
    add_field(&oauth->form, "&audience=", options->audience);
    if (options->in_body) {
        add_field(&oauth->form, "&client_id=", options->client_id);
        add_field(&oauth->form, "&client_secret=", options->client_secret);
    } else {
        oauth->basic = basic_header(options);
    }
    return oauth;
}

void akis_oauth_free(akis_oauth *oauth)
{
    if (!oauth)
        return;
    aw_scope_cancel(oauth->scope);
    aw_scope_close(oauth->scope);
    aw_buf_free(&oauth->form);
    free(oauth->basic);
    free(oauth->token);
    free(oauth);
}
