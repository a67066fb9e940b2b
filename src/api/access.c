/* Who may call, and who is calling.
 *
 * With tokens, the caller is whom the token names. Otherwise it is whom the headers name: behind a
 * gateway, or on loopback, where whoever can connect is trusted. That must not include a web page
 * in the user's browser, which could send a request here (its Origin gives it away) or have its own
 * name resolve to 127.0.0.1 (its Host does). */
#include "api/access.h"

#include "api/host.h"
#include "api/routes.h"
#include "base/text.h"
#include "tasks/dapr.h"
#include "json/write.h"

#include <openssl/crypto.h>

#define IDENTITY_HEADERS "act_sub sub role position client_id" /* In the order of akis_trait. */
#define APP_TOKEN_HEADER "dapr-api-token"
#define SIDECAR_ROLE "akis.dapr"

bool akis_trusts_callers(const akis_api *api)
{
    return !api->options.trust_gateway && !api->options.jwt;
}

/* Takes out the headers that `dropped` names, and gives room for `extra` more at the end. */
static aw_header *drop_headers(akis_exchange *x, const char *dropped, size_t extra)
{
    aw_header *kept = aw_arena_alloc(&x->arena, (x->given.count + extra) * sizeof *kept);
    size_t count = 0;
    for (size_t i = 0; i < x->given.count; i++) {
        if (akis_word_index(dropped, aw_str_of(x->given.items[i].name)) < 0)
            kept[count++] = x->given.items[i];
    }
    x->given = (aw_headers){kept, count};
    return kept;
}

int akis_check_access(akis_exchange *x, aw_error *err)
{
    const akis_api_options *options = &x->api->options;
    const char *host = akis_header(x, "host"), *origin = akis_header(x, "origin");
    for (size_t i = 0; origin && i < options->allowed_origin_count; i++) {
        if (aw_str_is(aw_str_of(origin), options->allowed_origins[i]))
            x->cors_origin = origin;
    }
    if (options->sidecar) /* Its token is neither stored with pending work nor shown to scripts. */
        drop_headers(x, APP_TOKEN_HEADER, 0);
    if (!akis_trusts_callers(x->api))
        return AW_OK;

    if (host && !akis_is_loopback(akis_host_of(aw_str_of(host), nullptr)))
        return aw_fail(err, AKIS_FORBIDDEN,
                       "the Host \"%s\" is not this machine; behind a gateway, use --trust-gateway",
                       host);
    bool own = origin && host && strncmp(origin, "http://", 7) == 0 &&
               aw_str_is(aw_str_of(origin + 7), host);
    if (origin && !own && !x->cors_origin)
        return aw_fail(err, AKIS_FORBIDDEN, "the Origin \"%s\" is not allowed; see --allow-origin",
                       origin);
    return AW_OK;
}

bool akis_answer_preflight(akis_exchange *x)
{
    if (!x->cors_origin || strcmp(x->request->method, "OPTIONS") != 0)
        return false;
    akis_set_header(x, "Access-Control-Allow-Methods", "GET, POST, PATCH, DELETE");
    akis_set_header(x, "Access-Control-Allow-Headers", "*, Authorization");
    akis_set_header(x, "Access-Control-Max-Age", "600");
    akis_send(x, 204, (aw_str){});
    return true;
}

static bool next_role(aw_str *rest, aw_str *role)
{
    while (aw_str_next(rest, ',', role)) {
        *role = aw_str_trim(*role);
        if (role->size)
            return true;
    }
    return false;
}

int akis_require_admin(const akis_exchange *x, aw_error *err)
{
    bool allowed = akis_trusts_callers(x->api);
    for (aw_str rest = aw_str_of(akis_header(x, "role")), role; next_role(&rest, &role);)
        allowed |= aw_str_is(role, "akis.admin");
    return allowed ? AW_OK : aw_fail(err, AKIS_FORBIDDEN, "this needs the role akis.admin");
}

/* Of two with one name, the first counts. */
static void put_pairs(aw_buf *out, const char *name, aw_headers pairs)
{
    aw_map seen = {};
    akis_begin_object(out, name);
    for (size_t i = 0; i < pairs.count; i++) {
        aw_str key = aw_str_of(pairs.items[i].name);
        if (aw_map_get(&seen, key))
            continue;
        aw_map_put(&seen, key, out);
        akis_put_name(out, key);
        akis_put_string(out, nullptr, pairs.items[i].value);
    }
    akis_end_object(out);
    aw_map_free(&seen);
}

/* The token goes too, so that it is neither stored with pending work nor shown to scripts. */
static void adopt(akis_exchange *x, const akis_identity *identity)
{
    aw_header *headers = drop_headers(x, IDENTITY_HEADERS " authorization", AKIS_TRAIT_COUNT);
    for (size_t i = 0; i < AKIS_TRAIT_COUNT; i++) {
        if (identity->traits[i])
            headers[x->given.count++] =
                (aw_header){aw_arena_dup(&x->arena, akis_word_at(IDENTITY_HEADERS, i)),
                            aw_arena_dup(&x->arena, aw_str_of(identity->traits[i]))};
    }
    x->expires_ms = identity->expires_ms;
}

/* Absent if there is none. */
static aw_str bearer_token(const akis_exchange *x)
{
    aw_str token = aw_str_of(akis_header(x, "authorization")), scheme;
    bool found = aw_str_next(&token, ' ', &scheme) && aw_str_is(scheme, "Bearer") && token.data;
    return found ? aw_str_trim(token) : (aw_str){};
}

int akis_authenticate(akis_exchange *x, aw_error *err)
{
    if (!x->api->options.jwt)
        return AW_OK;
    aw_str token = bearer_token(x);
    if (!token.data) {
        akis_set_header(x, "WWW-Authenticate", "Bearer");
        return aw_fail(err, AKIS_UNAUTHENTICATED, "this needs an Authorization: Bearer token");
    }
    const akis_identity *identity;
    int rc = akis_jwt_verify(x->api->options.jwt, token, &identity, err);
    if (rc == AW_OK)
        adopt(x, identity);
    else if (rc == AKIS_UNAUTHENTICATED)
        akis_set_header(x, "WWW-Authenticate", "Bearer error=\"invalid_token\"");
    return rc;
}

/* Without a token, a refusal reads as it does on any route, and so tells nothing of what exists. */
int akis_authenticate_signed(akis_exchange *x, akis_route *verify, aw_error *err)
{
    akis_jwt *jwt = x->api->options.jwt;
    if (!jwt)
        return verify(x, err);
    drop_headers(x, IDENTITY_HEADERS, 0);
    int rc = verify(x, err);
    akis_doc_replace(&x->origin, nullptr);
    if (rc != AW_OK && rc != AKIS_UNAUTHENTICATED)
        return rc;
    if (rc != AW_OK || !x->verified)
        return akis_authenticate(x, err) ?: rc;

    /* The Authorization header may be a provider's own. */
    aw_str token = bearer_token(x);
    const akis_identity *identity;
    bool known = token.data && akis_jwt_verify(jwt, token, &identity, err) == AW_OK;
    adopt(x, known ? identity : &(akis_identity){});
    return AW_OK;
}

/* The sidecar shows its token too when it passes on a call, which is then marked as one. */
static bool is_sidecars_own(const akis_exchange *x)
{
    const akis_sidecar *sidecar = x->api->options.sidecar;
    if (!sidecar || akis_header(x, "dapr-caller-app-id") || akis_header(x, AKIS_INVOCATION_HEADER))
        return false;
    if (!sidecar->token.size)
        return akis_trusts_callers(x->api);
    aw_str shown = aw_str_of(aw_headers_get(x->request->headers, APP_TOKEN_HEADER));
    return shown.size == sidecar->token.size &&
           CRYPTO_memcmp(shown.data, sidecar->token.data, shown.size) == 0;
}

/* A message's metadata become headers, so those are its publisher's word and name nobody. */
static void judge_delivery(akis_exchange *x)
{
    drop_headers(x, IDENTITY_HEADERS, 0);
    x->is_delivery = is_sidecars_own(x);
    if (x->is_delivery)
        akis_add_roles(x, SIDECAR_ROLE);
}

int akis_require_sidecar(akis_exchange *x, aw_error *err)
{
    judge_delivery(x);
    return x->is_delivery ? AW_OK
                          : aw_fail(err, AKIS_FORBIDDEN,
                                    "this route is for the sidecar that --dapr names, which must "
                                    "have this server's APP_API_TOKEN");
}

void akis_recognize_sidecar(akis_exchange *x)
{
    if (x->api->options.sidecar && aw_headers_get(x->request->headers, APP_TOKEN_HEADER))
        judge_delivery(x);
}

void akis_add_roles(akis_exchange *x, const char *roles)
{
    const char *own = akis_header(x, "role");
    const char *all = aw_arena_printf(&x->arena, "%s%s%s", own ?: "", own ? "," : "", roles);
    aw_header *headers = drop_headers(x, "role", 1);
    headers[x->given.count++] = (aw_header){"role", all};
}

/* An empty one names nobody. */
static const char *person(const akis_exchange *x, const char *header)
{
    const char *name = akis_header(x, header);
    return name && *name ? name : nullptr;
}

akis_doc *akis_origin_of(akis_exchange *x)
{
    if (x->origin)
        return x->origin;
    aw_buf out = {};
    aw_buf_reserve(&out, 500);
    akis_begin_object(&out, nullptr);
    put_pairs(&out, "headers", x->given);
    put_pairs(&out, "query", x->query);
    put_pairs(&out, "route", x->values);

    akis_begin_object(&out, "caller");
    akis_put_string(&out, "id", person(x, "act_sub") ?: person(x, "sub"));
    akis_put_string(&out, "subject", person(x, "sub"));
    akis_begin_array(&out, "roles");
    for (aw_str rest = aw_str_of(akis_header(x, "role")), role; next_role(&rest, &role);)
        akis_put_str(&out, nullptr, role);
    akis_end_array(&out);
    akis_end_object(&out);

    akis_end_object(&out);
    return x->origin = akis_doc_take(&out);
}
