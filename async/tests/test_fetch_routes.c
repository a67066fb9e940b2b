/* Host names and proxies. A stub takes the place of getaddrinfo, so nothing leaves the machine. */
#include "loopback.h"

#include <netdb.h>
#include <stdatomic.h>

static atomic_int lookups, held;
static atomic_bool holding;

/* Every name is 127.0.0.1, but "slow…" only once it is let go, and "missing…" is nothing. */
int getaddrinfo(const char *name, const char *, const struct addrinfo *, struct addrinfo **pai)
{
    lookups++;
    if (strncmp(name, "missing", 7) == 0)
        return EAI_NONAME;
    if (strncmp(name, "slow", 4) == 0) {
        for (held++; holding;)
            usleep(1000);
        held--;
    }
    struct {
        struct addrinfo info;
        struct sockaddr_in address;
    } *found = aw_alloc(sizeof *found);
    found->address = loopback(0);
    found->info = (struct addrinfo){.ai_family = AF_INET,
                                    .ai_addr = (struct sockaddr *)&found->address,
                                    .ai_addrlen = sizeof found->address};
    *pai = &found->info;
    return 0;
}

void freeaddrinfo(struct addrinfo *ai)
{
    free(ai);
}

static aw_server *server;

/* A request for a proxy shows in its target, which is a whole URL. */
static void handle(aw_request *request, void *)
{
    if (strcmp(request->method, "CONNECT") == 0)
        aw_reply(request, 407, NO_HEADERS, AW_STR(""));
    else
        aw_reply(request, 200, NO_HEADERS,
                 request->target[0] == '/' ? AW_STR("direct") : AW_STR("proxied"));
}

static aw_client *begin()
{
    clearenv();
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    lookups = 0;
    holding = true;
    server = listen_on_loopback((aw_server_options){handle});
    return aw_client_new(nullptr);
}

static const char *on_host(const char *host)
{
    static char url[128];
    snprintf(url, sizeof url, "http://%s:%d/", host, aw_server_port(server));
    return url;
}

static void let_go()
{
    holding = false;
    WAIT_UNTIL(held == 0);
}

static void start_slow(aw_client *client, aw_promise **fetches, size_t count, int64_t timeout_ms)
{
    for (size_t i = 0; i < count; i++) {
        char host[32];
        snprintf(host, sizeof host, "slow%zu.test", i);
        aw_fetch_request request = {.url = on_host(host), .timeout_ms = timeout_ms};
        fetches[i] = aw_fetch_start(client, nullptr, &request);
    }
}

static void write_to_a_database()
{
    char folder[] = "/tmp/aw-routes-XXXXXX";
    char *path = aw_format("%s/db", mkdtemp(folder));
    aw_db *db = nullptr;
    assert_ok(aw_sqlite_open(path, nullptr, &db, nullptr));
    aw_batch *batch = aw_batch_new();
    aw_batch_add(batch, "CREATE TABLE written AS SELECT 1", AW_NO_PARAMS);
    assert_ok(aw_db_transact(db, batch, nullptr));
    aw_batch_free(batch);
    aw_db_close(db);
    remove_folder(folder);
    free(path);
}

static void stuck_lookups_delay_nothing_else()
{
    aw_client *client = begin();
    aw_promise *fetches[16];
    aw_promise *timer = aw_after(20);
    start_slow(client, fetches, AW_COUNT(fetches), 200);
    assert_ok(aw_join(timer, nullptr));
    assert_true(aw_promise_is_pending(fetches[0]));
    WAIT_UNTIL(held == 16);

    write_to_a_database();
    expect_fetch(client, (aw_fetch_request){.url = on_host("quick.test")}, 200, "direct");
    for (size_t i = 0; i < AW_COUNT(fetches); i++) {
        aw_error err;
        assert_int_equal(aw_join(fetches[i], &err), AW_TIMEOUT);
        assert_contains(err.message, "while looking up slow");
    }
    aw_client_free(client);
    aw_server_close(server);
    assert_int_equal(held, 16);
}

static void stuck_lookups_may_outlive_their_loop()
{
    assert_int_equal(held, 16);
    let_go();
}

static void lookups_are_bounded_shared_and_remembered()
{
    aw_client *client = begin();
    aw_promise *fetches[100];
    start_slow(client, fetches, 50, 0);
    start_slow(client, fetches + 50, 50, 0);
    WAIT_UNTIL(held == 32);
    aw_sleep(20);
    assert_int_equal(lookups, 32);
    expect_fetch(client, (aw_fetch_request){.url = on_host("localhost")}, 200, "direct");

    let_go();
    for (size_t i = 0; i < AW_COUNT(fetches); i++)
        assert_ok(aw_join(fetches[i], nullptr));
    assert_int_equal(lookups, 50);
    aw_client_free(client);
    aw_server_close(server);
}

static void a_failed_lookup_is_named_and_not_remembered()
{
    aw_client *client = begin();
    aw_fetch_request request = {.url = on_host("missing.test"), .retry = &(aw_retry){2, 1}};
    expect_fetch(client, request, AW_NETWORK, "cannot look up missing.test");
    assert_int_equal(lookups, 3);
    aw_client_free(client);
    aw_server_close(server);
}

static void the_environment_names_proxies_but_not_for_loopback()
{
    static const struct {
        const char *variable, *no_proxy, *host, *route;
    } cases[] = {
        {"http_proxy", "", "a.test", "proxied"},
        {"ALL_PROXY", "", "a.test", "proxied"},
        {"HTTP_PROXY", "", "a.test", "direct"},
        {"https_proxy", "", "a.test", "direct"},
        {"http_proxy", "", "127.0.0.1", "direct"},
        {"http_proxy", "", "LocalHost", "direct"},
        {"http_proxy", "*", "a.test", "direct"},
        {"http_proxy", "b.test, .A.test", "a.test", "direct"},
        {"http_proxy", "a.test", "x.a.test", "direct"},
        {"http_proxy", "a.test,,", "xa.test", "proxied"},
    };
    aw_client_free(begin());
    char *proxy = aw_format("proxy.test:%d", aw_server_port(server));
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        setenv(cases[i].variable, proxy, 1);
        setenv("no_proxy", cases[i].no_proxy, 1);
        aw_client *client = aw_client_new(nullptr);
        expect_fetch(client, (aw_fetch_request){.url = on_host(cases[i].host)}, 200,
                     cases[i].route);
        aw_client_free(client);
        unsetenv(cases[i].variable);
    }
    free(proxy);
    aw_server_close(server);
}

/* Unlike 127.0.0.1 this form of it gets the proxy, so either route stays on the machine. */
static void no_proxy_takes_ranges_of_addresses()
{
    static const struct {
        const char *no_proxy, *route;
    } cases[] = {
        {"", "proxied"},
        {"::ffff:127.0.0.1", "direct"},
        {"10.0.0.0/8, ::ffff:126.0.0.0/103", "direct"},
        {"::ffff:126.0.0.0/104", "proxied"},
        {"::ffff:127.0.0.1/129,::/x,0.0.0.0/0", "proxied"},
    };
    aw_client_free(begin());
    setenv("http_proxy", on_host("127.0.0.1"), 1);
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        setenv("no_proxy", cases[i].no_proxy, 1);
        aw_client *client = aw_client_new(nullptr);
        expect_fetch(client, (aw_fetch_request){.url = on_host("[::ffff:127.0.0.1]")}, 200,
                     cases[i].route);
        aw_client_free(client);
    }
    aw_server_close(server);
}

static void ipv6_loopback_needs_no_lookup_and_no_proxy()
{
    aw_client *client = begin();
    setenv("http_proxy", "missing.test", 1);
    aw_server_close(server);
    server = nullptr;
    /* Some containers have no IPv6. */
    if (aw_server_listen("::1", 0, &(aw_server_options){handle}, &server, nullptr) == AW_OK)
        expect_fetch(client, (aw_fetch_request){.url = on_host("[::1]")}, 200, "direct");
    assert_int_equal(lookups, 0);
    aw_client_free(client);
    aw_server_close(server);
}

static void the_option_overrides_the_environment()
{
    aw_client_free(begin());
    char *proxy = aw_strdup(on_host("127.0.0.1"));
    setenv("all_proxy", "missing.test", 1);
    setenv("no_proxy", "localhost", 1);
    const struct {
        const char *proxy, *scheme, *host;
        int result;
        const char *text;
    } cases[] = {
        {nullptr, "http", "a.test", AW_NETWORK, "cannot look up missing.test"},
        {"", "http", "a.test", 200, "direct"},
        {proxy, "http", "localhost", 200, "proxied"},
        {proxy, "https", "a.test", AW_NETWORK, "407"},
        {"socks5://127.0.0.1", "http", "a.test", AW_INVALID, "proxy"},
    };
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        aw_client *client = aw_client_new(&(aw_client_options){.proxy = cases[i].proxy});
        char *url =
            aw_format("%s://%s:%d/", cases[i].scheme, cases[i].host, aw_server_port(server));
        expect_fetch(client, (aw_fetch_request){.url = url}, cases[i].result, cases[i].text);
        free(url);
        aw_client_free(client);
    }
    free(proxy);
    aw_server_close(server);
}

RUN_TESTS(TEST(stuck_lookups_delay_nothing_else), TEST(stuck_lookups_may_outlive_their_loop),
          TEST(lookups_are_bounded_shared_and_remembered),
          TEST(a_failed_lookup_is_named_and_not_remembered),
          TEST(the_environment_names_proxies_but_not_for_loopback),
          TEST(no_proxy_takes_ranges_of_addresses),
          TEST(ipv6_loopback_needs_no_lookup_and_no_proxy),
          TEST(the_option_overrides_the_environment))
