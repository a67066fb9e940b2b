/* The client against servers that misbehave or refuse. */
#include "raw_server.h"

#define OK(headers) RAW_HEAD("200 OK", headers)
#define DEFLATED "Content-Encoding: deflate\r\n"

static void a_broken_answer_gives_a_named_failure()
{
    /* A deflate block that opens with a zero, then 13 bytes that repeat it 2,064 times. */
    const raw_answer bomb = {AW_STR(OK(DEFLATED) "\x78\x01\x62\x18\x05"),
                             .endless =
                                 AW_STR("\xa3\x60\x14\x8c\x82\x51\x30\x0a\x46\xc1\x28\x18\x05")};
    const struct {
        raw_answer answer;
        int result;
        const char *text;
    } cases[] = {
        {{AW_STR("")}, AW_TIMEOUT, "no answer within"},
        {{AW_STR(OK("Content-Length: 9\r\n") "stall")}, AW_TIMEOUT, "no answer within"},
        {{AW_STR(""), .closes = true}, AW_UNKNOWN, "outcome is unknown"},
        {{AW_STR("SSH-2.0-x\r\n"), .closes = true}, AW_UNKNOWN, "outcome is unknown"},
        {{AW_STR("HTTP/1.1 200 OK\r\nA: 1\r\n"), .closes = true}, AW_UNKNOWN, "outcome is unknown"},
        {{AW_STR(OK("Content-Length: 9\r\n") "short"), .closes = true}, AW_UNKNOWN, "4 bytes"},
        {{AW_STR(OK("Content-Length: -1\r\n")), .closes = true}, AW_UNKNOWN, "Content-Length"},
        {{AW_STR(OK("Transfer-Encoding: chunked\r\n") "1\r\nx\r\n"), .closes = true},
         AW_UNKNOWN,
         ""},
        {{AW_STR(OK("Content-Length: 999999999999\r\n") "x")}, AW_TOO_LARGE, "limit of 1000000"},
        {{AW_STR(OK("")), .endless = bomb.bytes}, AW_TOO_LARGE, "limit of 1000000"},
        {{AW_STR("HTTP/1.1 200 OK\r\n"), .endless = AW_STR("A: 1\r\n")}, AW_TOO_LARGE, "headers"},
        {{AW_STR("HTTP/1.1 200 OK\r\nA: "), .endless = AW_STR("1234")}, AW_TOO_LARGE, "headers"},
        {{.endless = AW_STR(RAW_HEAD("103 Early Hints", ""))}, AW_TOO_LARGE, "headers"},
        {bomb, AW_TOO_LARGE, "limit of 1000000"},
        {{AW_STR(OK(DEFLATED) "\xff\xff\xff\xff"), .closes = true}, AW_UNKNOWN, "encoding"},
        {{AW_STR(OK(DEFLATED) "\x78\x01\x01\x02\x00\xfd\xffhi\x01\x3b\x00\xd2"), true}, 200, "hi"},
    };
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        raw_server raw;
        raw_start(&raw, &cases[i].answer, 1);
        aw_client *client = aw_client_new(nullptr);
        aw_fetch_request request = {.url = url_at(raw.port, "/"),
                                    .timeout_ms = cases[i].result == AW_TIMEOUT ? 100 : 0,
                                    .max_body_bytes = 1000000};
        expect_fetch(client, request, cases[i].result, cases[i].text);
        raw_stop(&raw, client);
    }
}

static void bytes_past_the_declared_length_never_answer_the_next_request()
{
    const raw_answer script[] = {
        {AW_STR(OK("Content-Length: 2\r\n") "ab" OK("Content-Length: 5\r\n") "extra")}, {RAW_FINE}};
    raw_server raw;
    raw_start(&raw, script, 2);
    aw_client *client = aw_client_new(nullptr);
    aw_fetch_request request = {.url = url_at(raw.port, "/")};
    aw_response *response = nullptr;
    assert_ok(aw_fetch(client, &request, &response, nullptr));
    assert_string_equal(response->body.data, "ab");
    aw_response_free(response);
    for (int i = 0; i < 3; i++)
        expect_fetch(client, request, 200, "fine");
    assert_int_equal(raw.connections, 2);
    raw_stop(&raw, client);
}

static aw_response *fetch_answer(const char *bytes)
{
    raw_server raw;
    raw_answer answer = {aw_str_of(bytes), .closes = true};
    raw_start(&raw, &answer, 1);
    aw_client *client = aw_client_new(nullptr);
    aw_response *response = nullptr;
    assert_ok(
        aw_fetch(client, &(aw_fetch_request){.url = url_at(raw.port, "/")}, &response, nullptr));
    raw_stop(&raw, client);
    return response;
}

static void only_the_final_head_is_shown()
{
    aw_response *response = fetch_answer("HTTP/1.1 103 Early Hints\r\nEarly: 1\r\n\r\n"
                                         "HTTP/1.1 299 Fine By Me \r\nEmpty:\r\nFolded: a\r\n  b "
                                         "\r\nTransfer-Encoding: chunked\r\n\r\n"
                                         "0\r\nTrailer: 1\r\n\r\n");
    assert_int_equal(response->status, 299);
    assert_string_equal(response->reason, "Fine By Me");
    assert_int_equal(response->headers.count, 3);
    assert_string_equal(response->headers.items[0].name, "Empty");
    assert_string_equal(response->headers.items[0].value, "");
    assert_string_equal(aw_headers_get(response->headers, "folded"), "a b");
    aw_response_free(response);
}

#define PROBLEM "Content-Type: Application/Problem+JSON ; charset=utf-8\r\n"

static void checking_gives_a_body_or_a_problem()
{
    const struct {
        const char *answer, *body;
        aw_problem problem;
        const char *message;
    } cases[] = {
        {"HTTP/1.1 200\r\n\r\n", ""},
        {RAW_HEAD("201 Created", "") "{}", "{}"},
        {RAW_HEAD("204 No Content", ""), nullptr},
        {RAW_HEAD("403 No",
                  PROBLEM) "{\"type\":\"/credit\",\"title\":\"Broke\",\"detail\":\"5 < 9\"}",
         .problem = {403, "/credit", "Broke", "5 < 9", AW_BACKOFF}, "HTTP 403 Broke: 5 < 9"},
        {RAW_HEAD("200 OK", PROBLEM) "{\"title\":\"Not really\",\"detail\":7}",
         .problem = {200, "about:blank", "Not really", "", AW_BACKOFF}, "HTTP 200 Not really"},
        {RAW_HEAD("429 Slow", PROBLEM "Retry-After: 7\r\n") "{\"title",
         .problem = {429, "about:blank", "Too Many Requests", "", 7000},
         "HTTP 429 Too Many Requests"},
        {RAW_HEAD("599 Odd", "") "{\"title\":\"Not a problem document\"}",
         .problem = {599, "about:blank", "Odd", "", AW_BACKOFF}, "HTTP 599 Odd"},
    };
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        aw_response *response = fetch_answer(cases[i].answer);
        aw_str body = {};
        aw_problem problem;
        aw_error err;
        int rc = aw_response_check(response, &body, &problem, &err);
        assert_int_equal(rc, cases[i].message ? AW_REFUSED : AW_OK);
        assert_string_equal(body.data ?: "absent", cases[i].body ?: "absent");
        if (rc == AW_REFUSED) {
            assert_int_equal(problem.status, cases[i].problem.status);
            assert_string_equal(problem.type, cases[i].problem.type);
            assert_string_equal(problem.title, cases[i].problem.title);
            assert_string_equal(problem.detail, cases[i].problem.detail);
            assert_int_equal(problem.retry_after_ms, cases[i].problem.retry_after_ms);
            assert_string_equal(err.message, cases[i].message);
        }
        aw_response_free(response);
    }
}

static void a_post_on_a_dying_connection_is_repeated_only_by_the_retry_policy()
{
    const raw_answer script[] = {{RAW_FINE}, {.closes = true}, {RAW_FINE}};
    const aw_retry soon = {.first_ms = 1};
    const struct {
        aw_fetch_request request;
        int result, sent;
    } cases[] = {
        {{"POST"}, AW_UNKNOWN, 1},
        {{"PATCH"}, AW_UNKNOWN, 1},
        {{"POST", .headers = HEADER("Idempotency-Key", "k")}, AW_UNKNOWN, 1},
        {{"POST", .retry = &soon}, AW_UNKNOWN, 1},
        {{"POST", .headers = HEADER("Idempotency-Key", "k"), .retry = &soon}, 200, 2},
        {{"PUT"}, 200, 2},
    };
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        raw_server raw;
        raw_start(&raw, script, 3);
        aw_client *client = aw_client_new(nullptr);
        aw_fetch_request request = cases[i].request;
        request.url = url_at(raw.port, "/");
        request.body = AW_STR("pay");
        expect_fetch(client, (aw_fetch_request){.url = request.url}, 200, "fine");
        expect_fetch(client, request, cases[i].result,
                     cases[i].result == 200 ? "fine" : "outcome is unknown");
        raw_stop(&raw, client);
        assert_int_equal(raw.requests - 1, cases[i].sent);
    }
}

static void a_connection_that_closed_while_idle_is_not_used()
{
    raw_server raw;
    raw_start(&raw, &(raw_answer){RAW_FINE, .closes = true}, 1);
    aw_client *client = aw_client_new(nullptr);
    for (int i = 1; i <= 4; i++) {
        expect_fetch(client, (aw_fetch_request){"POST", url_at(raw.port, "/")}, 200, "fine");
        while (raw.closed < i) /* With and without a turn of the loop in which to notice. */
            i % 2 ? aw_sleep(1) : usleep(1000);
    }
    raw_stop(&raw, client);
    assert_int_equal(raw.requests, 4);
}

static void a_connection_is_kept_for_a_few_seconds()
{
    raw_server raw;
    raw_start(&raw, &(raw_answer){RAW_FINE}, 1);
    aw_client *client = aw_client_new(nullptr);
    static const int pauses_ms[] = {0, 3900, 3900, 4100};
    for (size_t i = 0; i < AW_COUNT(pauses_ms); i++) {
        aw_sleep(pauses_ms[i]);
        expect_fetch(client, (aw_fetch_request){.url = url_at(raw.port, "/")}, 200, "fine");
        assert_int_equal(raw.connections, pauses_ms[i] < 4000 ? 1 : 2);
    }
    raw_stop(&raw, client);
}

RUN_TESTS(TEST(a_broken_answer_gives_a_named_failure),
          TEST(bytes_past_the_declared_length_never_answer_the_next_request),
          TEST(only_the_final_head_is_shown), TEST(checking_gives_a_body_or_a_problem),
          TEST(a_post_on_a_dying_connection_is_repeated_only_by_the_retry_policy),
          TEST(a_connection_that_closed_while_idle_is_not_used),
          VIRTUAL_TEST(a_connection_is_kept_for_a_few_seconds))
