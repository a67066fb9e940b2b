/* Who may call, and who is calling.
 *
 * On loopback, whoever can connect is trusted, and so is what their headers say. That must not
 * include a web page in the user's browser, which could send a request here (its Origin gives it
 * away) or have its own name resolve to 127.0.0.1 (its Host does). */
#include "api/routes.h"
#include "json/write.h"

#include <arpa/inet.h>

bool akis_is_loopback(aw_str host)
{
    if (host.size > 2 && host.data[0] == '[' && host.data[host.size - 1] == ']')
        host = (aw_str){host.data + 1, host.size - 2};
    char *text = aw_str_dup(host);
    struct in_addr v4;
    struct in6_addr v6;
    bool loopback =
        aw_str_is(host, "localhost") ||
        (inet_pton(AF_INET, text, &v4) == 1 && ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET) ||
        (inet_pton(AF_INET6, text, &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6));
    free(text);
    return loopback;
}

static aw_str without_port(const char *host)
{
    const char *colon = strrchr(host, ':');
    bool has_port = colon && !strchr(colon, ']');
    return (aw_str){host, has_port ? (size_t)(colon - host) : strlen(host)};
}

int akis_check_access(akis_exchange *x, aw_error *err)
{
    const akis_api_options *options = &x->api->options;
    const char *host = akis_header(x, "host"), *origin = akis_header(x, "origin");
    for (size_t i = 0; origin && i < options->allowed_origin_count; i++) {
        if (aw_str_is(aw_str_of(origin), options->allowed_origins[i]))
            x->cors_origin = origin;
    }
    if (options->trust_gateway)
        return AW_OK;

    if (host && !akis_is_loopback(without_port(host)))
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
    akis_set_header(x, "Access-Control-Allow-Methods", "GET, POST, PATCH");
    akis_set_header(x, "Access-Control-Allow-Headers", "*, Authorization");
    akis_set_header(x, "Access-Control-Max-Age", "600");
    akis_send(x, 204, (aw_str){0});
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
    bool allowed = !x->api->options.trust_gateway;
    for (aw_str rest = aw_str_of(akis_header(x, "role")), role; next_role(&rest, &role);)
        allowed |= aw_str_is(role, "akis.admin");
    return allowed ? AW_OK : aw_fail(err, AKIS_FORBIDDEN, "this needs the role akis.admin");
}

/* Of two with one name, the first counts. */
static void put_pairs(aw_buf *out, const char *name, aw_headers pairs)
{
    aw_map seen = {0};
    akis_begin_object(out, name);
    for (size_t i = 0; i < pairs.count; i++) {
        aw_str key = aw_str_of(pairs.items[i].name);
        if (aw_map_get(&seen, key))
            continue;
        aw_map_put(&seen, key, out);
        akis_put_name(out, key);
        akis_put_string(out, NULL, pairs.items[i].value);
    }
    akis_end_object(out);
    aw_map_free(&seen);
}

int akis_authenticate(akis_exchange *x, aw_error *err)
{
    (void)x, (void)err;
    return AW_OK; /* PLACEHOLDER */
}

akis_doc *akis_origin_of(akis_exchange *x)
{
    if (x->origin)
        return x->origin;
    aw_buf out = {0};
    aw_buf_reserve(&out, 500);
    akis_begin_object(&out, NULL);
    put_pairs(&out, "headers", x->given);
    put_pairs(&out, "query", x->query);
    put_pairs(&out, "route", x->values);

    akis_begin_object(&out, "caller");
    akis_put_string(&out, "id", akis_header(x, "act_sub") ?: akis_header(x, "sub"));
    akis_put_string(&out, "subject", akis_header(x, "sub"));
    akis_begin_array(&out, "roles");
    for (aw_str rest = aw_str_of(akis_header(x, "role")), role; next_role(&rest, &role);)
        akis_put_str(&out, NULL, role);
    akis_end_array(&out);
    akis_end_object(&out);

    akis_end_object(&out);
    return x->origin = akis_doc_take(&out);
}
