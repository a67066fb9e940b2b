/* The client against the openssl program, with a certificate for localhost that it has just made.
 */
#include "loopback.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

typedef struct {
    char folder[32];
    pid_t pid;
    FILE *output;
    long port;
} tls_server;

static void tls_start(tls_server *tls)
{
    static const char script[] =
        "cd \"$0\" && openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc "
        "-subj /CN=localhost -addext subjectAltName=DNS:localhost -keyout key -out cert 2>log && "
        "exec openssl s_server -accept 127.0.0.1:0 -key key -cert cert -www 2>log";
    *tls = (tls_server){"/tmp/aw-tls-XXXXXX"};
    int ends[2];
    assert_non_null(mkdtemp(tls->folder));
    assert_int_equal(pipe(ends), 0);
    tls->pid = fork();
    if (tls->pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(ends[1], STDOUT_FILENO);
        execl("/bin/sh", "sh", "-c", script, tls->folder, nullptr);
        _exit(1);
    }
    close(ends[1]);
    tls->output = fdopen(ends[0], "r");
    for (char line[128]; !tls->port && fgets(line, sizeof line, tls->output);) {
        if (strncmp(line, "ACCEPT ", 7) == 0)
            tls->port = strtol(strrchr(line, ':') + 1, nullptr, 10);
    }
    assert_true(tls->port > 0);
}

static void tls_stop(tls_server *tls)
{
    kill(tls->pid, SIGKILL);
    waitpid(tls->pid, nullptr, 0);
    fclose(tls->output);
    remove_folder(tls->folder);
}

static void a_certificate_must_be_trusted_and_name_the_host()
{
    tls_server tls;
    tls_start(&tls);
    char *cert = aw_format("%s/cert", tls.folder), *none = aw_format("%s/none", tls.folder);
    aw_client *usual = aw_client_new(nullptr);
    aw_client *trusting = aw_client_new(&(aw_client_options){.ca_file = cert});
    aw_client *misled = aw_client_new(&(aw_client_options){.ca_file = none});
    const struct {
        aw_client *client;
        const char *host;
        bool insecure;
        int result;
        const char *text;
    } cases[] = {
        {trusting, "localhost", false, 200, "s_server"},
        {trusting, "127.0.0.1", false, AW_NETWORK, "subject name"},
        {usual, "localhost", true, 200, "s_server"},
        {usual, "localhost", false, AW_NETWORK, "self-signed"},
        {misled, "localhost", false, AW_NETWORK, none},
    };
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        char *url = aw_format("https://%s:%ld/", cases[i].host, tls.port);
        /* A refusal that was retried would not end. */
        aw_fetch_request request = {.url = url,
                                    .timeout_ms = AW_FOREVER,
                                    .insecure = cases[i].insecure,
                                    .retry = &(aw_retry){.limit = AW_FOREVER}};
        expect_fetch(cases[i].client, request, cases[i].result, cases[i].text);
        free(url);
    }
    aw_client_free(usual);
    aw_client_free(trusting);
    aw_client_free(misled);
    free(cert);
    free(none);
    tls_stop(&tls);
}

static void a_proxy_is_trusted_as_a_server_is()
{
    tls_server tls;
    tls_start(&tls);
    char *cert = aw_format("%s/cert", tls.folder);
    char *proxy = aw_format("https://localhost:%ld", tls.port);
    aw_fetch_request request = {.url = url_at((int)tls.port, "/")};
    for (int trusts = 0; trusts < 2; trusts++) {
        aw_client *client =
            aw_client_new(&(aw_client_options){.ca_file = trusts ? cert : nullptr, .proxy = proxy});
        expect_fetch(client, request, trusts ? 200 : AW_NETWORK,
                     trusts ? "s_server" : "self-signed");
        aw_client_free(client);
    }
    free(cert);
    free(proxy);
    tls_stop(&tls);
}

/* A proxy on a thread, for one CONNECT. */
typedef struct {
    int listener, server_port;
    char asked[1024];
} tunnel;

static bool pass_on(const struct pollfd *from, int to)
{
    char bytes[4096];
    if (!from->revents)
        return true;
    ssize_t size = read(from->fd, bytes, sizeof bytes);
    return size > 0 && write(to, bytes, (size_t)size) == size;
}

static void *run_tunnel(void *arg)
{
    static const char open[] = "HTTP/1.1 200 Open\r\nVia: tunnel\r\n\r\n";
    tunnel *t = arg;
    struct sockaddr_in server = loopback(t->server_port);
    struct pollfd ends[] = {{accept(t->listener, nullptr, nullptr), POLLIN},
                            {socket(AF_INET, SOCK_STREAM, 0), POLLIN}};
    bool going = read(ends[0].fd, t->asked, sizeof t->asked - 1) > 0 &&
                 connect(ends[1].fd, (struct sockaddr *)&server, sizeof server) == 0 &&
                 write(ends[0].fd, open, strlen(open)) > 0;
    while (going && poll(ends, 2, -1) > 0)
        going = pass_on(&ends[0], ends[1].fd) && pass_on(&ends[1], ends[0].fd);
    close(ends[0].fd);
    close(ends[1].fd);
    return nullptr;
}

static void a_tunnel_shows_the_proxy_only_the_host()
{
    tls_server tls;
    tls_start(&tls);
    tunnel t = {socket(AF_INET, SOCK_STREAM, 0), (int)tls.port};
    struct sockaddr_in address = loopback(0);
    assert_int_equal(bind(t.listener, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(t.listener, 1), 0);
    getsockname(t.listener, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, nullptr, run_tunnel, &t), 0);

    char *cert = aw_format("%s/cert", tls.folder);
    char *url = aw_format("https://localhost:%ld/secret", tls.port);
    aw_client *client = aw_client_new(
        &(aw_client_options){.ca_file = cert, .proxy = url_at(ntohs(address.sin_port), "")});
    aw_fetch_request request = {.url = url, .headers = HEADER("Authorization", "secret")};
    aw_response *response = nullptr;
    assert_ok(aw_fetch(client, &request, &response, nullptr));
    assert_contains(response->body.data, "s_server");
    assert_null(aw_headers_get(response->headers, "via"));
    aw_response_free(response);
    aw_client_free(client);

    pthread_join(thread, nullptr);
    assert_contains(t.asked, "CONNECT localhost:");
    assert_null(strstr(t.asked, "secret"));
    close(t.listener);
    free(cert);
    free(url);
    tls_stop(&tls);
}

static void handshakes_that_are_given_up_make_way_for_the_rest()
{
    tls_server tls;
    tls_start(&tls);
    char *url = aw_format("https://127.0.0.1:%ld/", tls.port);
    aw_client *client = aw_client_new(nullptr);
    aw_promise *fetches[24];
    for (size_t i = 0; i < AW_COUNT(fetches); i++)
        fetches[i] =
            aw_fetch_start(client, nullptr, &(aw_fetch_request){.url = url, .insecure = true});
    for (size_t i = 0; i < 8; i++)
        aw_promise_cancel(fetches[i]);
    for (size_t i = 0; i < AW_COUNT(fetches); i++)
        assert_int_equal(aw_join(fetches[i], nullptr), i < 8 ? AW_CANCELED : AW_OK);
    aw_client_free(client);
    free(url);
    tls_stop(&tls);
}

RUN_TESTS(TEST(a_certificate_must_be_trusted_and_name_the_host),
          TEST(a_proxy_is_trusted_as_a_server_is), TEST(a_tunnel_shows_the_proxy_only_the_host),
          TEST(handshakes_that_are_given_up_make_way_for_the_rest))
