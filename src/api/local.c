/* Exchanges that never leave the process. */
#include "api/local.h"

#include "api/routes.h"

typedef struct {
    aw_request request;
    akis_api *api;
    akis_lookup *lookup;
} local_request;

static void keep_answer(aw_request *request, int status, aw_headers headers, aw_buf *body)
{
    akis_lookup *lookup = AW_CONTAINER(request, local_request, request)->lookup;
    aw_arena *arena = &lookup->arena;
    aw_header *kept = aw_arena_alloc(arena, headers.count * sizeof *kept);
    for (size_t i = 0; i < headers.count; i++)
        kept[i] = (aw_header){aw_arena_dup(arena, aw_str_of(headers.items[i].name)),
                              aw_arena_dup(arena, aw_str_of(headers.items[i].value))};
    lookup->body = *body;
    *body = (aw_buf){};
    lookup->answer =
        (aw_response){status, {kept, headers.count}, .body = aw_buf_str(&lookup->body)};
}

/* None of the routes that tasks read holds its request, so the answer is there when this ends. */
static int serve(void *arg)
{
    local_request *local = arg;
    akis_exchange *x = akis_exchange_new(local->api, &local->request);
    x->reply = keep_answer;
    x->origin = akis_doc_ref(local->lookup->origin);
    const akis_route_entry *route;
    aw_error err;
    int rc = akis_find_route(x, &route, &err);
    if (rc == AW_OK)
        rc = akis_engine_catch_up(x->api->engine, x->address.domain, x->address.flow, &err);
    if ((rc ?: route->answer(x, &err)) != AW_OK)
        akis_send_problem(x, &err, nullptr);
    return AW_OK;
}

int akis_api_look_up(akis_api *api, akis_lookup *lookup, aw_error *err)
{
    /* Work that a restart takes up may get here before the server is ready. */
    while (!api->engine && aw_cond_wait(&api->serving, AW_FOREVER) == AW_OK)
        continue;

    /* On a stack of its own, since an extension may read in its turn. */
    local_request local = {{"GET", lookup->target, .headers = lookup->headers}, api, lookup};
    aw_scope *scope = aw_scope_enter(AW_FOREVER);
    int spawned = api->engine ? aw_spawn(scope, "lookup", serve, &local) : AW_OK;
    int rc = aw_scope_close(scope);
    if (spawned != AW_OK)
        return aw_fail(err, AKIS_OVERLOADED, "the server is at its limit of requests at once");
    return rc == AW_OK ? rc : aw_fail(err, rc, "the read did not end in time");
}
