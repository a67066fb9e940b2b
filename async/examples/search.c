/* Search as you type. Debouncing sends one request for each pause in the typing, and latest-wins
 * keeps a slow answer to an old query from replacing the answer to the newest. */
#include <aw/aw.h>

#include <stdio.h>

static aw_client *client;
static int port;
static aw_latest typing, searching;

/* Short queries match more, and take longer: the answers come in the wrong order. */
static void serve_search(aw_request *request, void *)
{
    const char *query = request->target + 1;
    printf("asked: %s\n", query);
    aw_sleep(strlen(query) < 3 ? 1500 : strlen(query) < 5 ? 800 : 50);
    printf("answered: %s\n", query);
    aw_reply(request, 200, (aw_headers){}, aw_str_of(query));
}

typedef struct {
    const char *query;
    aw_response *response;
} search;

static int ask(void *arg)
{
    search *s = arg;
    char *url = aw_format("http://127.0.0.1:%d/%s", port, s->query);
    int rc = aw_fetch(client, &(aw_fetch_request){.url = url}, &s->response, nullptr);
    free(url);
    return rc;
}

static int on_input(void *text)
{
    search s = {.query = text};
    if (aw_debounce(&typing, 100) == AW_OK && aw_latest_run(&searching, ask, &s) == AW_OK)
        printf("shown: %s\n", s.response->body.data);
    aw_response_free(s.response);
    return AW_OK;
}

static int run(void *)
{
    aw_server *server;
    aw_server_options options = {.handle = serve_search, .in_task = true};
    int rc = aw_server_listen("127.0.0.1", 0, &options, &server, nullptr);
    if (rc != AW_OK)
        return rc;
    port = aw_server_port(server);
    client = aw_client_new(nullptr);

    char *inputs[] = {"s", "so", "sol", "sola", "solar", "solaris"};
    aw_scope *scope = aw_scope_enter(AW_FOREVER);
    for (size_t i = 0; rc == AW_OK && i < AW_COUNT(inputs); i++)
        rc = aw_spawn(scope, "input", on_input, inputs[i]) ?: aw_sleep(i % 2 ? 300 : 20);
    aw_scope_close(scope);

    aw_client_free(client);
    aw_server_close(server);
    return rc;
}

int main()
{
    return aw_run(run, nullptr) != AW_OK;
}
