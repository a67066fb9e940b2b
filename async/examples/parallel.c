/* Three requests of 300 ms each: 900 ms in turn, 300 ms with aw_all. */
#include <aw/aw.h>

#include <stdio.h>

static void answer_slowly(aw_request *request, void *)
{
    aw_sleep(300);
    aw_reply(request, 200, (aw_headers){}, AW_STR("done"));
}

static int in_turn(aw_client *client, const aw_fetch_request *request, aw_error *err)
{
    int rc = AW_OK;
    for (int i = 0; rc == AW_OK && i < 3; i++) {
        aw_response *response = nullptr;
        rc = aw_fetch(client, request, &response, err);
        aw_response_free(response);
    }
    return rc;
}

static int together(aw_client *client, const aw_fetch_request *request, aw_error *err)
{
    aw_promise *fetches[3];
    for (int i = 0; i < 3; i++)
        fetches[i] = aw_fetch_start(client, nullptr, request);
    int rc = aw_join(aw_all(fetches, 3, AW_CANCEL_LOSERS), err);
    aw_promise_unref_all(fetches, 3);
    return rc;
}

static int run(void *err)
{
    aw_server *server;
    aw_server_options options = {.handle = answer_slowly, .in_task = true};
    int rc = aw_server_listen("127.0.0.1", 0, &options, &server, err);
    if (rc != AW_OK)
        return rc;
    char *url = aw_format("http://127.0.0.1:%d/", aw_server_port(server));
    aw_client *client = aw_client_new(nullptr);

    int64_t began_ns = aw_now_ns();
    rc = in_turn(client, &(aw_fetch_request){.url = url}, err);
    printf("in turn: %d ms\n", (int)aw_ms_since(began_ns));

    began_ns = aw_now_ns();
    rc = rc ?: together(client, &(aw_fetch_request){.url = url}, err);
    printf("with all: %d ms\n", (int)aw_ms_since(began_ns));

    aw_client_free(client);
    aw_server_close(server);
    free(url);
    return rc;
}

int main()
{
    aw_error err;
    if (aw_run(run, &err) == AW_OK)
        return 0;
    fprintf(stderr, "%s\n", err.message);
    return 1;
}
