/* The client shares the loop, even when its work is as costly as a TLS handshake. */
#include "loopback.h"

enum { FETCHES = 40 };

static aw_request *parked[FETCHES];
static size_t parked_count, reads;

/* libcurl calls this in place of the C library's. The server does not. */
ssize_t recv(int fd, void *buf, size_t n, int flags)
{
    reads++;
    usleep(1000);
    return recvfrom(fd, buf, n, flags, nullptr, nullptr);
}

static void park(aw_request *request, void *)
{
    parked[parked_count++] = request;
}

static void other_work_runs_between_answers_that_arrive_together()
{
    aw_server *server = listen_on_loopback((aw_server_options){park});
    aw_client *client = aw_client_new(nullptr);
    aw_fetch_request request = {.url = url_at(aw_server_port(server), "/")};
    aw_promise *fetches[FETCHES];
    for (size_t i = 0; i < FETCHES; i++)
        fetches[i] = aw_fetch_start(client, nullptr, &request);
    WAIT_UNTIL(parked_count == FETCHES);
    aw_sleep(250); /* Past libcurl's own timers for new connections. */

    reads = 0;
    for (size_t i = 0; i < FETCHES; i++)
        aw_reply(parked[i], 200, NO_HEADERS, AW_STR("fine"));
    while (!reads)
        aw_yield();
    assert_in_range(reads, 1, FETCHES / 2);

    aw_promise_cancel(fetches[FETCHES - 1]); /* While it waits for its turn. */
    for (size_t i = 0; i < FETCHES; i++) {
        int rc = aw_join(fetches[i], nullptr);
        assert_true(rc == AW_OK || (rc == AW_CANCELED && i == FETCHES - 1));
    }
    aw_client_free(client);
    aw_server_close(server);
}

RUN_TESTS(TEST(other_work_runs_between_answers_that_arrive_together))
