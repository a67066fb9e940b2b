/* The client against the openssl program, with a certificate for localhost that it has just made.
 */
#include "loopback.h"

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
        execl("/bin/sh", "sh", "-c", script, tls->folder, NULL);
        _exit(1);
    }
    close(ends[1]);
    tls->output = fdopen(ends[0], "r");
    for (char line[128]; !tls->port && fgets(line, sizeof line, tls->output);) {
        if (strncmp(line, "ACCEPT ", 7) == 0)
            tls->port = strtol(strrchr(line, ':') + 1, NULL, 10);
    }
    assert_true(tls->port > 0);
}

static void tls_stop(tls_server *tls)
{
    kill(tls->pid, SIGKILL);
    waitpid(tls->pid, NULL, 0);
    fclose(tls->output);
    remove_folder(tls->folder);
}

static void a_certificate_must_be_trusted_and_name_the_host(void)
{
    tls_server tls;
    tls_start(&tls);
    char *cert = aw_format("%s/cert", tls.folder), *none = aw_format("%s/none", tls.folder);
    aw_client *usual = aw_client_new(NULL);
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

RUN_TESTS(TEST(a_certificate_must_be_trusted_and_name_the_host))
