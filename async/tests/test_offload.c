#include "harness.h"

#include <pthread.h>

static aw_pool *pool;

static int meet(void *arg, const aw_cancel *cancel)
{
    (void)cancel;
    pthread_barrier_wait(arg);
    return 42;
}

static int offload_meeting(void *arg)
{
    int result = 0;
    assert_ok(aw_offload(pool, meet, arg, &result));
    assert_int_equal(result, 42);
    return AW_OK;
}

/* The barrier opens only if all the calls block at the same time. */
static void the_pool_grows_while_its_threads_block(void)
{
    enum { CALLS = 16 };
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, CALLS);
    pool = aw_pool_new(CALLS, 0);
    aw_scope *scope = aw_scope_new();
    for (int i = 0; i < CALLS; i++)
        assert_ok(aw_spawn(scope, "meeting", offload_meeting, &barrier));
    aw_scope_close(scope);
    aw_pool_free(pool);
    pthread_barrier_destroy(&barrier);
}

struct attempt {
    int rc, result;
    _Atomic bool started;
};

static int spin(void *arg, const aw_cancel *cancel)
{
    ((struct attempt *)arg)->started = true;
    while (aw_cancel_status(cancel) == AW_OK)
        usleep(100);
    return 7;
}

static int offload_spin(void *arg)
{
    struct attempt *attempt = arg;
    attempt->rc = aw_offload(pool, spin, attempt, &attempt->result);
    return AW_OK;
}

static void cancelling_drops_queued_work_and_keeps_the_result_of_running_work(void)
{
    struct attempt running = {0}, queued = {0}, refused = {0};
    pool = aw_pool_new(1, 1);
    aw_scope *first = aw_scope_new(), *rest = aw_scope_new();
    assert_ok(aw_spawn(first, "running", offload_spin, &running));
    assert_ok(aw_spawn(rest, "queued", offload_spin, &queued));
    assert_ok(aw_spawn(rest, "refused", offload_spin, &refused));
    while (!running.started)
        aw_sleep(1);
    aw_scope_cancel(rest);
    aw_scope_close(rest);
    aw_scope_cancel(first);
    aw_scope_close(first);
    aw_pool_free(pool);

    assert_ok(running.rc);
    assert_int_equal(running.result, 7);
    assert_int_equal(queued.rc, AW_CANCELED);
    assert_false(queued.started);
    assert_int_equal(refused.rc, AW_FULL);
}

RUN_TESTS(TEST(the_pool_grows_while_its_threads_block),
          TEST(cancelling_drops_queued_work_and_keeps_the_result_of_running_work))
