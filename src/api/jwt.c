#include "api/jwt.h"

#include "api/jwt_memory.h"
#include "api/keyring.h"
#include "base/error.h"
#include "base/time.h"
#include "json/doc.h"

#include <aw/http.h>
#include <aw/loop.h>

enum { LEEWAY_MS = 30000, MAX_TOKEN_BYTES = 32 * 1024, MAX_NESTING = 32 };

struct akis_jwt {
    akis_jwt_options options;
    akis_keyring *keys;
    akis_jwt_memory passed;
};

#define refuse(err, ...) aw_fail(err, AKIS_UNAUTHENTICATED, __VA_ARGS__)

int akis_jwt_open(const akis_jwt_options *options, akis_jwt **jwt, aw_error *err)
{
    akis_keyring *keys = nullptr;
    int rc = options->key_file ? akis_keyring_read(options->key_file, &keys, err) : AW_OK;
    if (rc != AW_OK)
        return rc;
    *jwt = aw_alloc(sizeof **jwt);
    (*jwt)->options = *options;
    (*jwt)->keys = keys ?: akis_keyring_follow(options->jwks_url, options->refresh_ms);
    return AW_OK;
}

void akis_jwt_close(akis_jwt *jwt)
{
    if (!jwt)
        return;
    akis_keyring_close(jwt->keys);
    akis_jwt_memory_free(&jwt->passed);
    free(jwt);
}

static int malformed(aw_error *err)
{
    return refuse(err, "the token is not a signed JWT");
}

static int decode_object(aw_str part, akis_doc **doc, aw_error *err)
{
    aw_buf text = {};
    bool ok = akis_base64url_decode(part, &text) &&
              akis_doc_parse(aw_buf_str(&text), MAX_NESTING, doc, nullptr) == AW_OK &&
              yyjson_is_obj(akis_doc_root(*doc));
    aw_buf_free(&text);
    return ok ? AW_OK : malformed(err);
}

/* Keys that a header carries or points to are never looked at. */
static int read_header(akis_value *header, akis_signature *signature, aw_error *err)
{
    bool rsa = yyjson_equals_str(akis_get(header, "alg"), "RS256");
    if (!rsa && !yyjson_equals_str(akis_get(header, "alg"), "ES256"))
        return refuse(err, "the token's algorithm must be RS256 or ES256");
    if (akis_get(header, "crit"))
        return refuse(err, "the token's \"crit\" is not supported");
    signature->algorithm = rsa ? AKIS_RS256 : AKIS_ES256;
    signature->key_id = akis_get_string(header, "kid");
    return AW_OK;
}

/* The claims are not parsed until the signature has passed. */
static int open_token(akis_jwt *jwt, aw_str token, akis_doc **claims, aw_error *err)
{
    aw_str rest = token, head, body;
    aw_buf bytes = {};
    akis_doc *header = nullptr;
    int rc;
    if (aw_str_next(&rest, '.', &head) && aw_str_next(&rest, '.', &body) && rest.data &&
        akis_base64url_decode(rest, &bytes)) {
        akis_signature signature = {.message = {token.data, head.size + 1 + body.size},
                                    .bytes = aw_buf_str(&bytes)};
        rc = decode_object(head, &header, err)
                 ?: read_header(akis_doc_root(header), &signature, err);
        if (rc == AW_OK)
            rc =
                akis_keyring_verify(jwt->keys, &signature, err) ?: decode_object(body, claims, err);
    } else {
        rc = malformed(err);
    }
    akis_doc_unref(header);
    aw_buf_free(&bytes);
    return rc;
}

static bool read_instant(akis_value *claim, int64_t *instant_ms)
{
    double seconds;
    if (!akis_value_to_double(claim, &seconds) || seconds < 0)
        return false;
    bool far = seconds * 1000 > (double)AKIS_LAST_INSTANT_MS;
    *instant_ms = far ? AKIS_LAST_INSTANT_MS : (int64_t)(seconds * 1000);
    return true;
}

static int check_times(akis_value *claims, int64_t *expires_ms, aw_error *err)
{
    int64_t now_ms = aw_wall_ms(), begins_ms = 0;
    if (!read_instant(akis_get(claims, "exp"), expires_ms))
        return refuse(err, "the token must have \"exp\", in seconds since 1970");
    if (akis_get(claims, "nbf") && !read_instant(akis_get(claims, "nbf"), &begins_ms))
        return refuse(err, "the token's \"nbf\" must be in seconds since 1970");
    *expires_ms += LEEWAY_MS;
    if (now_ms >= *expires_ms)
        return refuse(err, "the token has expired");
    return now_ms + LEEWAY_MS < begins_ms ? refuse(err, "the token is not valid yet") : AW_OK;
}

static int check_parties(const akis_jwt_options *options, akis_value *claims, aw_error *err)
{
    if (!yyjson_equals_str(akis_get(claims, "iss"), options->issuer))
        return refuse(err, "the token is from another issuer");
    bool for_us = yyjson_equals_str(akis_get(claims, "aud"), options->audience);
    AKIS_JSON_EACH_ITEM(audience, akis_get(claims, "aud")) {
        for_us |= yyjson_equals_str(audience, options->audience);
    }
    return for_us ? AW_OK : refuse(err, "the token is for another audience");
}

/* A name may have dots of its own, as "https://example.com/roles" does. */
static akis_value *find_claim(akis_value *object, const char *path)
{
    akis_value *found = akis_get(object, path);
    for (const char *dot = path; object && !found && (dot = strchr(dot, '.')); dot++)
        found = find_claim(yyjson_obj_getn(object, path, (size_t)(dot - path)), dot + 1);
    return found;
}

/* Whether a header would carry it unchanged. */
static bool is_plain(aw_str text)
{
    return text.size && aw_str_trim(text).size == text.size &&
           aw_header_is_valid(AW_STR("claim"), text);
}

static int read_trait(akis_value *claims, const char *name, char **trait, aw_error *err)
{
    akis_value *claim = find_claim(claims, name);
    if (!claim || yyjson_is_null(claim) || yyjson_equals_str(claim, ""))
        return AW_OK;
    if (!is_plain(akis_value_text(claim)))
        return refuse(err, "the token's \"%s\" must be one line of text", name);
    *trait = aw_str_dup(akis_value_text(claim));
    return AW_OK;
}

/* A name with a comma is left out, because it would be read back as two other roles. */
static void add_role(aw_buf *list, aw_str role)
{
    if (is_plain(role) && !memchr(role.data, ',', role.size))
        aw_buf_printf(list, "%s%.*s", list->size ? "," : "", AW_STR_ARG(role));
}

/* An array of names, or one name. OAuth's scopes are several in one string. */
static char *read_roles(akis_value *claims, const char *name)
{
    akis_value *claim = find_claim(claims, name);
    aw_buf list = {};
    AKIS_JSON_EACH_ITEM(role, claim) {
        add_role(&list, akis_value_str(role));
    }
    aw_str text = akis_value_str(claim), scope;
    if (strcmp(name, "scope") != 0 && strcmp(name, "scp") != 0)
        add_role(&list, text);
    else
        while (aw_str_next(&text, ' ', &scope))
            add_role(&list, scope);
    return list.data;
}

static int read_traits(const akis_jwt_options *options, akis_value *claims, char **traits,
                       aw_error *err)
{
    const char *names[AKIS_TRAIT_COUNT] = {
        [AKIS_USER] = options->user_claim,
        [AKIS_SUBJECT] = options->subject_claim,
        [AKIS_POSITION] = "position",
        [AKIS_CLIENT] = akis_get(claims, "client_id") ? "client_id" : "azp",
    };
    int rc = AW_OK;
    for (size_t i = 0; rc == AW_OK && i < AKIS_TRAIT_COUNT; i++)
        rc = names[i] ? read_trait(claims, names[i], &traits[i], err) : AW_OK;
    traits[AKIS_ROLES] = read_roles(claims, options->roles_claim);
    traits[AKIS_USER] = traits[AKIS_USER] ?: aw_strdup(traits[AKIS_SUBJECT]);
    if (rc == AW_OK && !traits[AKIS_USER])
        rc = refuse(err, "the token names nobody: it has neither \"%s\" nor \"%s\"",
                    options->user_claim, options->subject_claim);
    return rc;
}

static int examine(akis_jwt *jwt, aw_str token, akis_identity *identity, aw_error *err)
{
    akis_doc *doc = nullptr;
    int rc = open_token(jwt, token, &doc, err);
    akis_value *claims = akis_doc_root(doc);
    if (rc == AW_OK)
        rc = check_times(claims, &identity->expires_ms, err)
                 ?: check_parties(&jwt->options, claims, err);
    if (rc == AW_OK)
        rc = read_traits(&jwt->options, claims, identity->traits, err);
    akis_doc_unref(doc);
    return rc;
}

int akis_jwt_verify(akis_jwt *jwt, aw_str token, const akis_identity **identity, aw_error *err)
{
    if (token.size > MAX_TOKEN_BYTES)
        return refuse(err, "the token is longer than %d bytes", MAX_TOKEN_BYTES);
    akis_token_digest digest;
    aw_sha256(token, digest.bytes);
    *identity = akis_jwt_recall(&jwt->passed, &digest, akis_keyring_edition(jwt->keys));
    if (*identity)
        return AW_OK;

    akis_identity fresh = {};
    int rc = examine(jwt, token, &fresh, err);
    if (rc == AW_OK)
        *identity =
            akis_jwt_remember(&jwt->passed, &digest, akis_keyring_edition(jwt->keys), &fresh);
    for (size_t i = 0; i < AKIS_TRAIT_COUNT; i++)
        free(fresh.traits[i]);
    return rc;
}
