/* Retries: a GET waits as long as Retry-After says, a POST is sent once, and a POST with an
 * Idempotency-Key is safe to repeat. The partner is a server in this same program. */
#include <aw/aw.h>

#include <stdio.h>

static int received;

/* Too busy for the first request of each trial. */
static void partner(aw_request *request, void *)
{
    static const aw_header busy[] = {{"Retry-After", "1"},
                                     {"Content-Type", "application/problem+json"}};
    if (received++ == 0)
        aw_reply(request, 503, (aw_headers){busy, AW_COUNT(busy)}, AW_STR("{\"title\":\"Busy\"}"));
    else
        aw_reply(request, 200, (aw_headers){}, AW_STR("done"));
}

/* Returns how often the request was sent. */
static int trial(aw_client *client, const char *name, aw_fetch_request request)
{
    /* The backoff is so short that a long wait can only be the server's doing. */
    request.retry = &(aw_retry){.first_ms = 10};
    received = 0;
    int64_t began_ns = aw_now_ns();

    aw_response *response = nullptr;
    aw_str body;
    aw_error err;
    int rc = aw_fetch(client, &request, &response, &err);
    if (rc == AW_OK)
        rc = aw_response_check(response, &body, nullptr, &err);

    printf("%s: %s, sent %s, %d ms\n", name, rc == AW_OK ? body.data : err.message,
           received == 1 ? "once" : "twice", (int)((aw_now_ns() - began_ns) / 1000000));
    aw_response_free(response);
    return received;
}

static int run(void *)
{
    aw_server *server;
    aw_error err;
    if (aw_server_listen("127.0.0.1", 0, &(aw_server_options){.handle = partner}, &server, &err)) {
        fprintf(stderr, "%s\n", err.message);
        return err.status;
    }
    char *url = aw_format("http://127.0.0.1:%d/orders", aw_server_port(server));
    aw_client *client = aw_client_new(nullptr);

    aw_fetch_request get = {.url = url};
    aw_fetch_request post = {.url = url, .json = AW_STR("{\"book\":7}")};
    aw_fetch_request keyed = post;
    keyed.headers = (aw_headers){&(aw_header){"Idempotency-Key", "order-7"}, 1};
    bool right = trial(client, "GET", get) == 2 && trial(client, "POST", post) == 1 &&
                 trial(client, "POST with a key", keyed) == 2;

    aw_client_free(client);
    aw_server_close(server);
    free(url);
    return right ? AW_OK : AW_UNKNOWN;
}

int main()
{
    aw_loop *loop = aw_loop_new(nullptr);
    int rc = aw_loop_run(loop, run, nullptr);
    aw_loop_free(loop);
    return rc == AW_OK ? 0 : 1;
}
