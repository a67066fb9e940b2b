/* One entry of a file of connections. No message quotes a value that may be a credential. */
#include "cli/connection_entry.h"

#include "base/secrets.h"
#include "base/text.h"
#include "cli/pem.h"

#include <aw/file.h>

#define MEMBERS                                                                                    \
    "baseUrl headers ca clientCertificate clientKey clientKeyPassword proxy oauth2 "               \
    "webhookSecret maxConcurrency timeoutSeconds description"
#define OAUTH_MEMBERS "tokenUrl clientId clientSecret scope audience clientAuthentication"

enum {
    MAX_PEM_BYTES = 64 * 1024, /* Each handshake parses it, on the loop. */
    MAX_PATH_BYTES = 300,
    MIN_WEBHOOK_KEY_BYTES = 24,
    MAX_CONCURRENCY = 100000,
    DEFAULT_TIMEOUT_MS = 30000,
};

typedef struct {
    const akis_settings *settings;
    akis_connection *connection;
    aw_arena *arena;
} reading;

/* A slip here could send a call without its certificate or its limit, so it is no mere warning. */
static void refuse_unknown(akis_node object, const char *known)
{
    AKIS_JSON_EACH_MEMBER(name, value, object.value) {
        aw_str text = akis_value_str(name), nearest = akis_nearest_word(known, text);
        if (akis_word_index(known, text) >= 0 || *text.data == '_' || *text.data == '$')
            continue;
        if (nearest.data)
            akis_fault(object, "has no \"%s\"; did you mean \"%.*s\"?", text.data,
                       AW_STR_ARG(nearest));
        else
            akis_fault(object, "has no \"%s\"; it has: %s", text.data, known);
    }
}

/* With its placeholders filled. null if it is absent, or after a fault. */
static const char *read_text(const reading *r, akis_node node)
{
    aw_str given = akis_value_text(node.value);
    if (!given.data)
        return akis_node_string(node);
    aw_buf filled = {};
    aw_error err;
    const char *text = nullptr;
    if (akis_settings_fill_text(r->settings, given, &filled, &err) != AW_OK)
        akis_fault(node, "%s", err.message);
    else if (strlen(filled.data) != filled.size)
        akis_fault(node, "must hold no NUL");
    else
        text = aw_arena_dup(r->arena, aw_buf_str(&filled));
    aw_buf_free(&filled);
    return text;
}

/* A number may be given as text, so that it can come from --set. */
static double read_number(const reading *r, akis_node node, double least, double most,
                          double otherwise)
{
    const char *text = read_text(r, node);
    if (!text)
        return otherwise;
    char *end;
    double number = strtod(text, &end);
    if (!*end && number >= least && number <= most && (least < 1 || number == (int)number))
        return number;
    akis_fault(node, "must be a %snumber from %g to %g", least < 1 ? "" : "whole ", least, most);
    return otherwise;
}

static const char *read_url(const reading *r, akis_node node, bool has_query)
{
    const char *url = read_text(r, node);
    if (!url || (aw_url_is_below(url, url) && !strpbrk(url, has_query ? " #" : " #?")))
        return url;
    akis_fault(node, "must be an http or https URL, with no user%s, fragment or \"..\"",
               has_query ? "" : ", query");
    return nullptr;
}

static bool is_https(const char *url)
{
    return url && aw_str_is((aw_str){url, strcspn(url, ":")}, "https");
}

/* "" is no proxy, whatever the environment says. */
static const char *read_proxy(const reading *r, akis_node node)
{
    const char *proxy = read_text(r, node);
    if (!proxy || !*proxy)
        return proxy;
    const char *joint = strstr(proxy, "://"), *user = joint ? joint + strlen("://") : proxy;
    const char *at = strchr(user, '@'), *colon = strchr(user, ':');
    if (at && colon && colon < at)
        akis_hide_secret((aw_str){colon + 1, (size_t)(at - colon - 1)});
    const char *bare =
        aw_arena_printf(r->arena, "%.*s%s", (int)(user - proxy), proxy, at ? at + 1 : user);
    if (!joint || !aw_url_is_below(bare, bare) || (at && user + strcspn(user, "/?# ") < at))
        akis_fault(node,
                   "must be an http or https URL, with any user and password percent-encoded");
    return proxy;
}

/* A secret is hidden anyway. This is for a credential that stands in the file or comes by --set. It
 * is a guess, and a wrong one would blot ordinary text out of responses, so it is a narrow one. */
static void hide_if_credential(const char *name, const char *value)
{
    static const char *const endings[] = {"authorization", "auth",     "token", "key",
                                          "secret",        "password", "cookie"};
    const char *after_scheme = akis_ends_with(name, "authorization") ? strchr(value, ' ') : nullptr;
    aw_str credential = aw_str_trim(aw_str_of(after_scheme ?: value));
    for (size_t i = 0; i < AW_COUNT(endings); i++) {
        if (akis_ends_with(name, endings[i]) && credential.size >= AKIS_DISTINCT_BYTES)
            akis_hide_secret(credential);
    }
}

static void read_headers(const reading *r, akis_node headers)
{
    akis_node_is_object(headers);
    AKIS_JSON_EACH_MEMBER(key, member, headers.value) {
        const char *name = aw_arena_dup(r->arena, akis_value_str(key));
        akis_node header = akis_member(headers, name);
        const char *value = read_text(r, header);
        if (!value)
            continue;
        if (!aw_header_is_valid(aw_str_of(name), aw_str_of(value)))
            akis_fault(header, "must be one line of text, under a name that HTTP allows");
        hide_if_credential(name, value);
        akis_offer_header(&r->connection->headers, name, aw_str_of(value));
    }
}

static int read_beside(const char *file, const char *path, aw_buf *bytes, aw_error *err)
{
    if (!akis_is_line(aw_str_of(path), MAX_PATH_BYTES))
        return aw_fail(err, AW_INVALID, "is neither PEM text nor a path");
    const char *slash = *path == '/' ? nullptr : strrchr(file, '/');
    char *whole = aw_format("%.*s%s", slash ? (int)(slash + 1 - file) : 0, file, path);
    int rc = aw_file_read_blocking(whole, MAX_PEM_BYTES, bytes, err);
    if (rc != AW_OK)
        aw_error_wrap(err, "cannot read %s", whole);
    free(whole);
    return rc;
}

/* The member is PEM text, or the path of a file with it. Absent if it is, or after a fault. */
static aw_str read_pem(const reading *r, akis_node node)
{
    const char *given = read_text(r, node);
    aw_str text = aw_str_of(given);
    aw_buf bytes = {};
    aw_error err = {};
    if (given && !strstr(given, "-----BEGIN")) {
        if (read_beside(node.reader->file, given, &bytes, &err) == AW_OK &&
            akis_text_of_bytes(aw_buf_str(&bytes), &text, &err) == AW_OK)
            text.data = aw_arena_dup(r->arena, text);
    } else if (text.size > MAX_PEM_BYTES) {
        aw_error_set(&err, AW_TOO_LARGE, "exceeds the limit of %d bytes", MAX_PEM_BYTES);
    }
    aw_buf_free(&bytes);
    if (err.status == AW_OK)
        return text;
    akis_fault(node, "%s", err.message);
    return (aw_str){};
}

static const char *read_certificates(const reading *r, akis_node node)
{
    aw_str text = read_pem(r, node);
    const char *pem = nullptr;
    aw_error err;
    if (text.data && akis_pem_certificates(text, r->arena, &pem, &err) != AW_OK)
        akis_fault(node, "%s", err.message);
    return pem;
}

static void read_identity(const reading *r, akis_node entry, aw_client_options *options)
{
    akis_node password = akis_member(entry, "clientKeyPassword");
    if (!akis_member(entry, "clientCertificate").value && !akis_member(entry, "clientKey").value &&
        !password.value)
        return;
    options->certificate = read_certificates(r, akis_required(entry, "clientCertificate"));
    akis_node key = akis_required(entry, "clientKey");
    const char *phrase = read_text(r, password);
    aw_str text = read_pem(r, key);
    aw_error err;
    if (text.data && (phrase || !password.value) &&
        akis_pem_key(text, phrase, options->certificate, r->arena, &options->key, &err) != AW_OK)
        akis_fault(key, "%s", err.message);
}

static akis_oauth_options read_oauth(const reading *r, akis_node entry)
{
    akis_node node = akis_member(entry, "oauth2");
    akis_oauth_options options = {};
    if (!akis_node_is_object(node))
        return options;
    refuse_unknown(node, OAUTH_MEMBERS);
    options.token_url = read_url(r, akis_required(node, "tokenUrl"), true);
    options.client_id = read_text(r, akis_required(node, "clientId"));
    options.scope = read_text(r, akis_member(node, "scope"));
    options.audience = read_text(r, akis_member(node, "audience"));

    /* A certificate may stand for the secret: RFC 8705. */
    bool has_certificate = akis_member(entry, "clientCertificate").value != nullptr;
    options.client_secret =
        read_text(r, (has_certificate ? akis_member : akis_required)(node, "clientSecret"));
    options.in_body = akis_node_word(akis_member(node, "clientAuthentication"), "basic body", 0) ||
                      !options.client_secret;
    if (aw_headers_get(r->connection->headers.all, "Authorization"))
        akis_fault(node, "cannot go with an Authorization header");
    return options;
}

static aw_str read_webhook_key(const reading *r, akis_node node)
{
    const char *given = read_text(r, node);
    if (!given)
        return (aw_str){};
    aw_str text = aw_str_trim(aw_str_of(given)), key = {};
    if (strncmp(text.data, "whsec_", strlen("whsec_")) == 0)
        text = (aw_str){text.data + strlen("whsec_"), text.size - strlen("whsec_")};
    aw_buf bytes = {};
    if (akis_base64_decode(text, &bytes) && bytes.size >= MIN_WEBHOOK_KEY_BYTES) {
        akis_hide_secret(text);
        key = (aw_str){aw_arena_dup(r->arena, aw_buf_str(&bytes)), bytes.size};
    } else {
        akis_fault(node, "must be \"whsec_\" and at least %d random bytes in Base64",
                   MIN_WEBHOOK_KEY_BYTES);
    }
    aw_buf_free(&bytes);
    return key;
}

void akis_read_connection(akis_node entry, const akis_settings *settings, aw_client *sibling,
                          akis_connection *connection)
{
    const reading r = {settings, connection, &connection->arena};
    size_t faults = entry.reader->faults;
    if (!akis_node_is_object(entry))
        return;
    refuse_unknown(entry, MEMBERS);
    connection->base_url = read_url(&r, akis_required(entry, "baseUrl"), false);
    read_headers(&r, akis_member(entry, "headers"));
    connection->webhook_key = read_webhook_key(&r, akis_member(entry, "webhookSecret"));
    double seconds =
        read_number(&r, akis_member(entry, "timeoutSeconds"), 0.001, AKIS_MAX_TIMEOUT_SECONDS, 0);
    connection->timeout_ms = (int64_t)(seconds * 1000 + 0.5) ?: DEFAULT_TIMEOUT_MS;
    double most = read_number(&r, akis_member(entry, "maxConcurrency"), 1, MAX_CONCURRENCY, 0);
    connection->turns =
        (aw_semaphore){(size_t)most ?: SIZE_MAX, {.what = "a turn at a connection"}};

    aw_client_options transport = {.sibling = sibling};
    transport.proxy = read_proxy(&r, akis_member(entry, "proxy"));
    transport.ca = read_certificates(&r, akis_member(entry, "ca"));
    read_identity(&r, entry, &transport);
    akis_oauth_options oauth = read_oauth(&r, entry);
    if (entry.reader->faults > faults)
        return;
    if ((transport.ca || transport.certificate) && !is_https(connection->base_url) &&
        !is_https(oauth.token_url) && !is_https(transport.proxy))
        akis_fault(akis_member(entry, "baseUrl"), "must be https, or no certificate would be used");

    connection->client = aw_client_new(&transport);
    if (oauth.token_url)
        connection->oauth =
            akis_oauth_new(&oauth, connection->name, connection->client, connection->timeout_ms);
}
