/* The helpers: a map with a limit, channels, latest-wins, debounce and retry. */
#include "harness.h"

typedef struct {
    size_t failing; /* An index, or SIZE_MAX. */
    int running, most, begun, cancelled;
    size_t squares[100];
} tally;

static int square_slowly(size_t index, void *arg, aw_error *err)
{
    tally *t = arg;
    t->begun++;
    t->most = ++t->running > t->most ? t->running : t->most;
    int rc = aw_sleep(index == t->failing ? 5 : 10);
    t->running--;
    t->cancelled += rc == AW_CANCELED;
    t->squares[index] = index * index;
    return rc ?: index == t->failing ? aw_fail(err, AW_IO, "item %zu", index) : AW_OK;
}

static void a_map_keeps_to_its_limit_and_stops_at_the_first_failure()
{
    tally t = {.failing = SIZE_MAX};
    int64_t began_ns = aw_now_ns();
    assert_ok(aw_concurrent_map(100, 7, square_slowly, &t, nullptr));
    assert_int_equal(t.most, 7);
    assert_int_equal(aw_ms_since(began_ns), 150);
    for (size_t i = 0; i < 100; i++)
        assert_int_equal(t.squares[i], i * i);

    aw_error err;
    t = (tally){.failing = 9};
    assert_int_equal(aw_concurrent_map(100, 7, square_slowly, &t, &err), AW_IO);
    assert_string_equal(err.message, "item 9");
    assert_int_equal(t.begun, 14);
    assert_int_equal(t.cancelled, 6);
    assert_ok(aw_canceled());

    assert_ok(aw_concurrent_map(0, SIZE_MAX, square_slowly, &t, nullptr));
    assert_int_equal(aw_concurrent_map(1, 0, square_slowly, &t, nullptr), AW_INVALID);
    aw_scope *scope = aw_scope_enter(15);
    t = (tally){.failing = SIZE_MAX};
    assert_int_equal(aw_concurrent_map(100, 2, square_slowly, &t, nullptr), AW_TIMEOUT);
    assert_int_equal(t.running, 0);
    aw_scope_close(scope);
}

static void a_full_or_closed_channel_says_so()
{
    int item = 0;
    aw_channel *channel = aw_channel_new(2, sizeof item);
    assert_ok(aw_channel_send(channel, &(int){1}));
    assert_ok(aw_channel_try_send(channel, &(int){2}));
    assert_int_equal(aw_channel_try_send(channel, &(int){3}), AW_FULL);
    aw_scope *scope = aw_scope_enter(10);
    assert_int_equal(aw_channel_send(channel, &(int){4}), AW_TIMEOUT);
    assert_int_equal(aw_channel_receive(channel, &item), AW_TIMEOUT);
    aw_scope_close(scope);

    aw_channel_close(channel);
    assert_int_equal(aw_channel_send(channel, &(int){5}), AW_CLOSED);
    for (int expected = 1; expected <= 2; expected++) {
        assert_ok(aw_channel_receive(channel, &item));
        assert_int_equal(item, expected);
    }
    assert_int_equal(aw_channel_receive(channel, &item), AW_CLOSED);
    aw_channel_free(channel);
}

enum { SENDERS = 5, ITEMS = 300 };
static aw_channel *shared;
static uint64_t seed = 11;
static int last_from[SENDERS];

/* Each gives up and tries again at random moments, which must neither lose nor repeat an item. */
static int send_items(size_t sender, void *, aw_error *)
{
    for (int n = 1; n <= ITEMS; aw_sleep(next_random(&seed, 3))) {
        aw_scope *scope = aw_scope_enter(next_random(&seed, 3));
        n += aw_channel_send(shared, (int[]){(int)sender, n}) == AW_OK;
        aw_scope_close(scope);
    }
    return AW_OK;
}

static int receive_items(void *patient)
{
    for (int rc = AW_OK; rc != AW_CLOSED; aw_sleep(next_random(&seed, 3))) {
        int item[2];
        aw_scope *scope = aw_scope_enter(patient ? AW_FOREVER : next_random(&seed, 3));
        rc = aw_channel_receive(shared, item);
        if (rc == AW_OK)
            assert_int_equal(item[1], ++last_from[item[0]]);
        aw_scope_close(scope);
    }
    return AW_OK;
}

static void a_channel_passes_every_item_once_and_in_order()
{
    shared = aw_channel_new(3, sizeof(int[2]));
    aw_scope *receivers = aw_scope_new();
    for (int i = 0; i < 3; i++)
        assert_ok(aw_spawn(receivers, "receiver", receive_items, i ? nullptr : "patient"));
    assert_ok(aw_concurrent_map(SENDERS, SENDERS, send_items, nullptr, nullptr));
    aw_channel_close(shared);
    aw_scope_close(receivers);
    aw_channel_free(shared);
    for (int i = 0; i < SENDERS; i++)
        assert_int_equal(last_from[i], ITEMS);
}

static aw_latest latest;

/* It ignores the cancel, as a result that was already on its way would. */
static int answer_regardless(void *after_ms)
{
    aw_scope *shield = aw_scope_enter_shielded(AW_FOREVER);
    aw_sleep(*(int64_t *)after_ms);
    return aw_scope_close(shield);
}

static int ask_latest(void *after_ms, aw_error *)
{
    return aw_latest_run(&latest, answer_regardless, after_ms);
}

static void a_late_result_loses_to_a_newer_call()
{
    int64_t after_ms[] = {30, 10, 20};
    aw_promise *calls[3];
    for (size_t i = 0; i < 3; i++)
        calls[i] = aw_async(nullptr, "call", ask_latest, &after_ms[i]);
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(aw_join(calls[i], nullptr), i == 2 ? AW_OK : AW_CANCELED);
}

static int note_if_quiet(void *passed_ns)
{
    if (aw_debounce(&latest, 100) == AW_OK)
        *(int64_t *)passed_ns = aw_now_ns();
    return AW_OK;
}

static void debounce_lets_the_last_of_each_burst_through()
{
    const int64_t gaps_ms[] = {99, 50, 101, 10, 500}, expected_ms[] = {0, 0, 249, 0, 360};
    int64_t passed_ns[AW_COUNT(gaps_ms)] = {};
    for (size_t i = 0; i < AW_COUNT(gaps_ms); i++) {
        assert_ok(aw_spawn(nullptr, "key", note_if_quiet, &passed_ns[i]));
        aw_sleep(gaps_ms[i]);
    }
    for (size_t i = 0; i < AW_COUNT(gaps_ms); i++)
        assert_int_equal(passed_ns[i], expected_ms[i] * 1000000);
}

static int64_t time_retry(aw_retry *retry, int64_t delay_ms, int expected)
{
    int64_t began_ns = aw_now_ns();
    assert_int_equal(aw_retry_wait(retry, delay_ms), expected);
    return aw_ms_since(began_ns);
}

static void retries_back_off_within_their_limit_and_deadline()
{
    assert_int_equal(time_retry(&(aw_retry){.first_ms = -5}, AW_BACKOFF, AW_INVALID), 0);
    aw_retry retry = {.exact = true};
    for (int64_t expected_ms = 1000; expected_ms <= 4000; expected_ms *= 2)
        assert_int_equal(time_retry(&retry, AW_BACKOFF, AW_OK), expected_ms);
    assert_int_equal(time_retry(&retry, AW_BACKOFF, AW_FULL), 0);

    retry = (aw_retry){.limit = AW_FOREVER, .max_ms = 1000};
    int64_t least_ms = 1000;
    for (int i = 0; i < 200; i++) {
        int64_t waited_ms = time_retry(&retry, AW_BACKOFF, AW_OK);
        assert_in_range(waited_ms, 750, 1000);
        least_ms = waited_ms < least_ms ? waited_ms : least_ms;
    }
    assert_true(least_ms < 1000);

    aw_scope *outer = aw_scope_enter(2000), *inner = aw_scope_enter(5000);
    assert_int_equal(time_retry(&retry, 1500, AW_OK), 1500);
    assert_int_equal(aw_time_left_ms(), 500);
    assert_int_equal(time_retry(&retry, 501, AW_TIMEOUT), 0);
    aw_scope_close(inner);
    assert_ok(aw_scope_close(outer));
}

RUN_TESTS(VIRTUAL_TEST(a_map_keeps_to_its_limit_and_stops_at_the_first_failure),
          VIRTUAL_TEST(a_full_or_closed_channel_says_so),
          VIRTUAL_TEST(a_channel_passes_every_item_once_and_in_order),
          VIRTUAL_TEST(a_late_result_loses_to_a_newer_call),
          VIRTUAL_TEST(debounce_lets_the_last_of_each_burst_through),
          VIRTUAL_TEST(retries_back_off_within_their_limit_and_deadline))
