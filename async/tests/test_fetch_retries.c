/* Retries. The clock is virtual, so the delays are exact and take no time. */
#include "raw_server.h"

#define NEW_YEAR_MS INT64_C(1767225600000) /* 2026-01-01T00:00:00Z */

static void retry_after_is_read_as_seconds_or_as_a_date()
{
    static const struct {
        const char *header;
        int64_t delay_ms; /* -1: refused. */
    } cases[] = {
        {"120", 120000},
        {" 0 ", 0},
        {"99999999999999999999", INT64_MAX},
        {"Thu, 01 Jan 2026 00:00:30 GMT", 30000},
        {"Thursday, 01-Jan-26 00:01:00 GMT", 60000},
        {"Thu Jan  1 00:00:02 2026", 2000},
        {"Wed, 31 Dec 2025 23:59:00 GMT", 0},
        {"-1", -1},
        {"-20270101", -1},
        {"1.5", -1},
        {"12:00", -1},
        {"soon", -1},
        {"", -1},
        {nullptr, -1},
    };
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        int64_t delay_ms = -1;
        int rc = aw_retry_after_parse(cases[i].header, NEW_YEAR_MS, &delay_ms);
        assert_int_equal(delay_ms, cases[i].delay_ms);
        assert_int_equal(rc, delay_ms < 0 ? AW_INVALID : AW_OK);
    }
}

typedef struct {
    raw_answer first;
    int result, sent, waited_ms;
    bool always; /* Otherwise the second answer is 200. */
    const char *text;
    aw_fetch_request request;
} retry_case;

static void run_cases(const retry_case *cases, size_t count)
{
    for (const retry_case *c = cases; c < cases + count; c++) {
        raw_server raw;
        raw_answer script[] = {c->first, {RAW_FINE}};
        raw_start(&raw, script, c->always ? 1 : 2);
        aw_client *client = aw_client_new(nullptr);
        aw_fetch_request request = c->request;
        request.url = url_at(raw.port, "/");
        request.retry = &(aw_retry){.exact = true};
        int64_t began_ns = aw_now_ns();
        expect_fetch(client, request, c->result, c->text ?: "");
        assert_int_equal((aw_now_ns() - began_ns) / 1000000, c->waited_ms);
        raw_stop(&raw, client);
        assert_int_equal(raw.requests, c->sent);
    }
}

static void only_what_is_safe_and_may_pass_is_retried()
{
    const raw_answer busy = {RAW_EMPTY("503 Busy", "")}, silence = {.closes = true};
    const retry_case cases[] = {
        {busy, 200, 2, 1000},
        {{RAW_EMPTY("500 Oops", "")}, 200, 2, 1000, .request = {"DELETE"}},
        {silence, 200, 2, 1000},
        {{RAW_EMPTY("404 No", "Retry-After: 1\r\n")}, 404, 1, 0},
        {busy, 503, 1, 0, .request = {"POST"}},
        {busy, 503, 1, 0, .request = {"POST", .headers = HEADER("Idempotency-Key", "")}},
        {busy, 200, 2, 1000, .request = {"POST", .headers = HEADER("idempotency-key", "k")}},
        {{RAW_FINE}, AW_TOO_LARGE, 1, 0, .request = {.max_body_bytes = 1}},
        {{RAW_EMPTY("302 Loop", "Location: /\r\n")}, AW_UNKNOWN, 11, 0, .always = true},
        {busy, 503, 4, 7000, .always = true},
        {silence, AW_UNKNOWN, 4, 7000, .always = true},
        {busy, 503, 2, 1000, .request = {.timeout_ms = 2000}, .always = true},
    };
    run_cases(cases, AW_COUNT(cases));
}

#define AFTER(delay) {RAW_EMPTY("429 Slow", "Retry-After: " delay "\r\n")}

static void retry_after_is_obeyed_within_the_deadline()
{
    const aw_fetch_request brief = {.timeout_ms = 2000};
    const retry_case cases[] = {
        {AFTER("1"), 200, 2, 1000, .request = brief},
        {AFTER("20"), 200, 2, 20000},
        {AFTER("3600"), AW_TIMEOUT, 1, 0, .text = "429 asks for a retry after 3600000 ms", brief},
        {AFTER("99999999999999999999"), AW_TIMEOUT, 1, 0, .text = "9223372036854775807 ms", brief},
        {AFTER("Fri, 01 Jan 2100 00:00:00 GMT"), AW_TIMEOUT, 1, 0, .text = "past the deadline",
         brief},
        {AFTER("Sun, 06 Nov 1994 08:49:37 GMT"), 200, 2, 0, .request = brief},
        {AFTER("junk"), 200, 2, 1000, .request = brief},
    };
    run_cases(cases, AW_COUNT(cases));
}

static void the_wait_for_a_retry_can_be_cancelled()
{
    raw_server raw;
    raw_start(&raw, &(raw_answer)AFTER("20"), 1);
    aw_client *client = aw_client_new(nullptr);
    aw_fetch_request request = {.url = url_at(raw.port, "/"), .retry = &(aw_retry){}};
    aw_promise *fetch = aw_fetch_start(client, nullptr, &request);
    aw_sleep(1000);
    aw_promise_cancel(fetch);
    aw_error err;
    assert_int_equal(aw_join(fetch, &err), AW_CANCELED);
    assert_contains(err.message, "while waiting to retry");
    raw_stop(&raw, client);
    assert_int_equal(raw.requests, 1);
}

static void nothing_was_sent_is_said_only_of_every_try()
{
    raw_server raw;
    raw_start(&raw, &(raw_answer){RAW_EMPTY("503 Busy", ""), .closes = true}, 1);
    aw_client *client = aw_client_new(nullptr);
    aw_fetch_request request = {.url = url_at(raw.port, "/"), .retry = &(aw_retry){.exact = true}};
    aw_promise *fetch = aw_fetch_start(client, nullptr, &request);
    aw_sleep(500);
    raw_stop(&raw, nullptr);
    assert_int_equal(aw_join(fetch, nullptr), AW_UNKNOWN);

    int64_t began_ns = aw_now_ns();
    expect_fetch(client, request, AW_NETWORK, "connect");
    assert_int_equal((aw_now_ns() - began_ns) / 1000000, 7000);
    aw_client_free(client);
}

static void a_request_for_once_is_never_repeated()
{
    const struct {
        const char *method;
        raw_answer answer;
        int result, requests;
    } cases[] = {
        {"PUT", {.closes = true}, AW_UNKNOWN, 1},
        {"PUT", {.bytes = RAW_EMPTY("503 Busy", "")}, 503, 1},
        {"POST", {.bytes = RAW_EMPTY("307 Moved", "Location: /b\r\n")}, 307, 1},
        {"GET", {.bytes = RAW_EMPTY("303 Other", "Location: /b\r\n")}, 303, 1},
        {"POST", {.bytes = RAW_EMPTY("303 Other", "Location: /b\r\n")}, 200, 2},
    };
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        raw_server raw;
        raw_start(&raw, (raw_answer[]){{.bytes = RAW_FINE}, cases[i].answer, {.bytes = RAW_FINE}},
                  3);
        aw_client *client = aw_client_new(nullptr);
        expect_fetch(client, (aw_fetch_request){.url = url_at(raw.port, "/")}, 200, "fine");
        bool sent = false;
        aw_fetch_request request = {cases[i].method, url_at(raw.port, "/"), .retry = &(aw_retry){},
                                    .once = true, .sent = &sent};
        expect_fetch(client, request, cases[i].result, "");
        raw_stop(&raw, client);
        assert_true(sent);
        assert_int_equal(raw.requests, 1 + cases[i].requests);
        assert_int_equal(raw.connections, 1 + cases[i].requests);
    }
}

RUN_TESTS(TEST(retry_after_is_read_as_seconds_or_as_a_date),
          VIRTUAL_TEST(only_what_is_safe_and_may_pass_is_retried),
          VIRTUAL_TEST(retry_after_is_obeyed_within_the_deadline),
          VIRTUAL_TEST(the_wait_for_a_retry_can_be_cancelled),
          VIRTUAL_TEST(a_request_for_once_is_never_repeated),
          VIRTUAL_TEST(nothing_was_sent_is_said_only_of_every_try))
