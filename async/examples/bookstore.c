/* A stock query takes a second. Awaited, any number of them share one thread; as blocking calls
 * they need a thread each, and starve when the pool has too few.
 *
 *     bookstore              100 of each kind
 *     bookstore --pool 10    the same, with 10 threads
 *     bookstore 100000       that many, awaited only */
#include <aw/aw.h>

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static int64_t books = 100, max_threads = 100;
static atomic_int in_stock, threads;
static aw_pool *pool;

static void count_stock()
{
    static thread_local bool seen;
    threads += !seen;
    seen = true;
    in_stock++;
}

static aw_promise *on_answer(void *, void *)
{
    count_stock();
    return nullptr;
}

static aw_promise *query_awaited()
{
    aw_promise *wait = aw_after(1000), *query = aw_then(wait, on_answer, nullptr);
    aw_promise_unref(wait);
    return query;
}

static int block(void *, const aw_cancel *)
{
    sleep(1);
    count_stock();
    return AW_OK;
}

static int offload(void *arg, aw_error *)
{
    return aw_offload(pool, block, arg, nullptr);
}

static aw_promise *query_offloaded()
{
    return aw_async(nullptr, "query", offload, nullptr);
}

static int check_all(const char *how, aw_promise *(*query)())
{
    in_stock = threads = 0;
    int64_t began_ns = aw_now_ns();
    size_t count = (size_t)books;
    aw_promise **queries = aw_alloc(sizeof(aw_promise *[count]));
    for (size_t i = 0; i < count; i++)
        queries[i] = query();
    int rc = aw_join(aw_all(queries, count, AW_CANCEL_LOSERS), nullptr);
    aw_promise_unref_all(queries, count);
    free(queries);
    printf("%s: %d books, %d ms, %d thread%s\n", how, in_stock, (int)aw_ms_since(began_ns), threads,
           threads == 1 ? "" : "s");
    return rc;
}

static int run(void *awaited_only)
{
    int rc = check_all("awaited", query_awaited);
    if (rc != AW_OK || *(bool *)awaited_only)
        return rc;

    pool = aw_pool_new((size_t)max_threads, (size_t)books);
    rc = check_all("offloaded", query_offloaded);
    aw_pool_free(pool);
    if (aw_loop_stats().starved_work)
        printf("starvation: %d queries waited for a thread\n", (int)aw_loop_stats().starved_work);
    return rc;
}

int main(int argc, char **argv)
{
    bool capped = argc == 3 && strcmp(argv[1], "--pool") == 0;
    int64_t *number = capped ? &max_threads : &books;
    if (argc > 1 && (argc > 2 + capped || !aw_str_to_int(aw_str_of(argv[argc - 1]), number) ||
                     *number < 1 || *number > 10000000)) {
        fputs("usage: bookstore [BOOKS | --pool THREADS]\n", stderr);
        return 2;
    }
    return aw_run(run, &(bool){argc == 2}) != AW_OK;
}
