#include "tasks/connection.h"

#include "base/text.h"

enum { UNAUTHORIZED = 401 };

akis_connection *akis_connection_named(const akis_connections *connections, aw_str name)
{
    for (size_t i = 0; connections && i < connections->count; i++) {
        if (aw_str_is(name, connections->items[i]->name))
            return connections->items[i];
    }
    return nullptr;
}

static void free_connection(akis_connection *connection)
{
    if (!connection)
        return;
    akis_oauth_free(connection->oauth);
    aw_client_free(connection->client);
    akis_call_headers_free(&connection->headers);
    aw_arena_free(&connection->arena);
    free(connection);
}

void akis_connections_free(akis_connections *connections)
{
    for (size_t i = 0; i < connections->count; i++)
        free_connection(connections->items[i]);
    free_connection(connections->sidecar);
    free(connections->items);
}

static bool is_whole(const char *url)
{
    return strncmp(url + strcspn(url, ":/?#"), "://", 3) == 0 || strncmp(url, "//", 2) == 0;
}

void akis_connection_add_url(aw_buf *out, const akis_connection *connection, const char *url)
{
    bool is_path = *url && *url != '?';
    if (!is_whole(url)) {
        aw_buf_add(out, aw_str_of(connection->base_url));
        if (is_path && !akis_ends_with(connection->base_url, "/"))
            aw_buf_add_char(out, '/');
        url += *url == '/';
    }
    aw_buf_add(out, aw_str_of(url));
}

static int refuse_name(const akis_connections *connections, aw_str name, aw_error *err)
{
    aw_buf names = {};
    for (size_t i = 0; connections && i < connections->count; i++)
        aw_buf_printf(&names, "%s ", connections->items[i]->name);
    aw_str nearest = akis_nearest_word(aw_buf_str(&names).data, name);
    if (nearest.data)
        aw_error_set(err, AW_INVALID, "there is no connection \"%s\"; did you mean \"%.*s\"?",
                     name.data, AW_STR_ARG(nearest));
    else
        aw_error_set(err, AW_INVALID,
                     "there is no connection \"%s\" in connections.json or --connections",
                     name.data);
    aw_buf_free(&names);
    return AW_INVALID;
}

static int check_use(const akis_connection *connection, akis_value *config, aw_error *err)
{
    if (!akis_get_bool(config, "validateSsl"))
        return aw_fail(err, AW_INVALID,
                       "validateSsl cannot be false with a connection; give \"%s\" a ca instead",
                       connection->name);
    if (akis_get_loosely(akis_get(config, "headers"), "Host"))
        return aw_fail(err, AW_INVALID, "a task with a connection cannot set the Host header");
    const char *given = akis_get_string(config, "url") ?: "";
    if (strchr(given, ' '))
        return aw_fail(err, AW_INVALID, "url holds a space");

    aw_buf url = {};
    akis_connection_add_url(&url, connection, given);
    bool below = aw_url_is_below(url.data, connection->base_url);
    aw_buf_free(&url);
    return below ? AW_OK
                 : aw_fail(err, AW_INVALID,
                           "url must stay below the baseUrl of the connection \"%s\"",
                           connection->name);
}

int akis_check_soundness(const akis_connection *connection, aw_error *err)
{
    return connection->fault ? aw_fail(err, AW_INVALID, "the connection \"%s\" is refused: %s",
                                       connection->name, connection->fault)
                             : AW_OK;
}

int akis_check_connection(const akis_connections *connections, akis_value *config, aw_error *err)
{
    aw_str name = akis_value_str(akis_get(config, "connection"));
    if (!name.data)
        return AW_OK;
    const akis_connection *connection = akis_connection_named(connections, name);
    if (!connection)
        return refuse_name(connections, name, err);
    return akis_check_soundness(connection, err) ?: check_use(connection, config, err);
}

static int add_token(akis_ticket *ticket, aw_error *err)
{
    char *token;
    int rc = akis_oauth_token(ticket->connection->oauth, &token, err);
    if (rc == AW_OK)
        ticket->tokens[ticket->token_count++] = aw_str_of(token);
    return rc;
}

int akis_ticket_take(const akis_task_call *call, void **ticket)
{
    aw_str name = akis_value_str(akis_get(call->request, "connection"));
    return akis_ticket_take_at(
        name.data ? akis_connection_named(call->env->connections, name) : nullptr, ticket);
}

/* The turn comes first, or the token could expire in the queue. */
int akis_ticket_take_at(akis_connection *connection, void **ticket)
{
    if (!connection || connection->fault)
        return AW_OK;
    int rc = aw_semaphore_acquire(&connection->turns);
    if (rc != AW_OK)
        return rc;

    akis_ticket *made = aw_alloc(sizeof *made);
    made->connection = connection;
    if (connection->oauth && add_token(made, &made->failure) != AW_OK)
        rc = aw_canceled();
    if (rc == AW_OK)
        *ticket = made;
    else
        akis_ticket_return(made);
    return rc;
}

void akis_ticket_return(void *ticket)
{
    akis_ticket *own = ticket;
    if (!own)
        return;
    aw_semaphore_release(&own->connection->turns);
    for (size_t i = 0; i < own->token_count; i++)
        free((char *)own->tokens[i].data);
    free(own);
}

static void offer_all(akis_call_headers *headers, aw_headers offered)
{
    for (size_t i = 0; i < offered.count; i++)
        akis_offer_header(headers, offered.items[i].name, aw_str_of(offered.items[i].value));
}

static int fetch_once(const akis_ticket *ticket, aw_fetch_request request, aw_response **response,
                      aw_error *err)
{
    const akis_connection *connection = ticket->connection;
    akis_call_headers headers = {};
    if (ticket->token_count) {
        const char *token = ticket->tokens[ticket->token_count - 1].data;
        akis_offer_header(&headers, "Authorization",
                          aw_str_of(aw_arena_printf(&headers.arena, "Bearer %s", token)));
    }
    offer_all(&headers, connection->headers.all);
    offer_all(&headers, request.headers);
    request.headers = headers.all;
    request.base = request.base ?: connection->base_url;
    request.timeout_ms = request.timeout_ms ?: connection->timeout_ms;
    int rc = aw_fetch(connection->client, &request, response, err);
    akis_call_headers_free(&headers);
    if (rc == AW_OK && connection->oauth && (*response)->status != UNAUTHORIZED)
        akis_oauth_accepted(connection->oauth);
    return rc;
}

int akis_ticket_fetch(akis_ticket *ticket, aw_fetch_request request, aw_response **response,
                      aw_error *err)
{
    if (ticket->failure.status != AW_OK)
        return aw_fail(err, ticket->failure.status, "%s", ticket->failure.message);
    int rc = fetch_once(ticket, request, response, err);
    if (rc != AW_OK || ticket->token_count != 1 || (*response)->status != UNAUTHORIZED)
        return rc;

    /* After a redirect, the request itself was not refused, and may have had its effect. */
    akis_oauth_refused(ticket->connection->oauth, ticket->tokens[0].data);
    if (request.once || (*response)->redirected)
        return AW_OK;
    rc = add_token(ticket, err);
    if (rc != AW_OK && !aw_canceled())
        return AW_OK; /* The 401 stands. */
    aw_response_free(*response);
    *response = nullptr;
    if (rc == AW_OK && ticket->call && (rc = ticket->call->await_clearance(ticket->call)) != AW_OK)
        return aw_fail(err, rc, "the call was stopped");
    return rc ?: fetch_once(ticket, request, response, err);
}
