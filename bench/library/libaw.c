/* The workloads on libaw. ../library.mjs describes them and the command line. */
#include <aw/aw.h>

#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { BATCH = 32, LANES = 64, THREADS = 2, ROWS = 10000, SLEEPS = 100000, STACKS = 10000 };
enum { LONGEST_TIMER_MS = 100, PENDING_MS = 1000 };

#define BODY AW_STR("{\"message\":\"Hello, World!\"}")
#define CHECK(condition) ((condition) ? (void)0 : aw_panic("line %d: %s", __LINE__, #condition))

static int64_t warm_up_ms, measure_ms;
static const char *target;

static void must(int rc, const aw_error *err)
{
    if (rc != AW_OK)
        aw_panic("%s", err->message);
}

typedef struct load {
    void (*operation)(int64_t n, void *arg);
    void *arg;
    int64_t end_ns, started;
} load;

static int lane(void *arg)
{
    load *work = arg;
    while (aw_now_ns() < work->end_ns) {
        int64_t first = work->started;
        work->started += BATCH;
        for (int64_t n = first; n < first + BATCH; n++)
            work->operation(n, work->arg);
    }
    return AW_OK;
}

static double drive(int lanes, load work, int64_t duration_ms)
{
    int64_t from_ns = aw_now_ns();
    work.end_ns = from_ns + duration_ms * 1000000;
    aw_scope *scope = aw_scope_enter(AW_FOREVER);
    for (int i = 0; i < lanes; i++)
        CHECK(aw_spawn(scope, "lane", lane, &work) == AW_OK);
    aw_scope_close(scope);
    return (double)work.started * 1e9 / (double)(aw_now_ns() - from_ns);
}

static double rate(int lanes, void (*operation)(int64_t n, void *arg), void *arg)
{
    load work = {.operation = operation, .arg = arg};
    drive(lanes, work, warm_up_ms);
    return drive(lanes, work, measure_ms);
}

static int add_one_later(void *input, aw_error *err)
{
    void *number;
    int rc = aw_await(input, &number, err);
    if (rc == AW_OK)
        ++*(int64_t *)number;
    return rc;
}

static void spawn_one(int64_t n, void *)
{
    int64_t number = n;
    aw_promise *input = aw_promise_new();
    aw_promise *child = aw_async(nullptr, "child", add_one_later, input);
    aw_promise_resolve(input, &number, nullptr);
    CHECK(aw_join(child, nullptr) == AW_OK && number == n + 1);
    aw_promise_unref(input);
}

static double spawn()
{
    return rate(1, spawn_one, nullptr);
}

/* Releases the promises, and frees the array. */
static void join_all(aw_promise **promises, size_t count)
{
    CHECK(aw_join(aw_all(promises, count, AW_CANCEL_LOSERS), nullptr) == AW_OK);
    for (size_t n = 0; n < count; n++)
        aw_promise_unref(promises[n]);
    free(promises);
}

static double timers_cpu_ms(int64_t duration_ms)
{
    int passes = 0;
    clock_t from = clock();
    for (int64_t end_ns = aw_now_ns() + duration_ms * 1000000; aw_now_ns() < end_ns; passes++) {
        int64_t from_ns = aw_now_ns();
        aw_promise **sleeps = aw_alloc(sizeof(aw_promise *[SLEEPS]));
        for (int n = 0; n < SLEEPS; n++)
            sleeps[n] = aw_after(1 + n % LONGEST_TIMER_MS);
        join_all(sleeps, SLEEPS);
        CHECK(aw_now_ns() - from_ns >= LONGEST_TIMER_MS * 1000000);
    }
    return (double)(clock() - from) * 1000 / CLOCKS_PER_SEC / passes;
}

static double timers()
{
    timers_cpu_ms(warm_up_ms);
    return timers_cpu_ms(measure_ms);
}

static double resident_bytes()
{
    char line[200];
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fgets(line, sizeof line, file));
    fclose(file);
    return strtod(line + strcspn(line, " "), nullptr) * getpagesize();
}

static double bytes_each(size_t count, aw_promise *(*begin)())
{
    double before = resident_bytes();
    aw_promise **pending = aw_alloc(count * sizeof(aw_promise *));
    for (size_t n = 0; n < count; n++)
        pending[n] = begin();
    double growth = resident_bytes() - before;
    join_all(pending, count);
    return growth / (double)count;
}

static aw_promise *begin_timer()
{
    return aw_after(PENDING_MS);
}

static double memory()
{
    return bytes_each(SLEEPS, begin_timer);
}

static int sleeper(void *, aw_error *)
{
    return aw_sleep(PENDING_MS);
}

static aw_promise *begin_sleeper()
{
    return aw_async(nullptr, "sleeper", sleeper, nullptr);
}

static double task_memory()
{
    return bytes_each(STACKS, begin_sleeper);
}

static int add_one(void *number, const aw_cancel *)
{
    ++*(int64_t *)number;
    return AW_OK;
}

static void offload_one(int64_t n, void *pool)
{
    int64_t number = n;
    CHECK(aw_offload(pool, add_one, &number, nullptr) == AW_OK && number == n + 1);
}

static double offload_in(int lanes)
{
    aw_pool *pool = aw_pool_new(THREADS, LANES);
    double result = rate(lanes, offload_one, pool);
    aw_pool_free(pool);
    return result;
}

static double offload()
{
    return offload_in(1);
}

static double offload_64()
{
    return offload_in(LANES);
}

static void fetch_one(int64_t, void *client)
{
    aw_response *response;
    aw_error err;
    must(aw_fetch(client, &(aw_fetch_request){.url = target}, &response, &err), &err);
    CHECK(response->status == 200 && aw_str_equal(response->body, BODY));
    aw_response_free(response);
}

static double fetch()
{
    aw_client *client = aw_client_new(nullptr);
    double result = rate(LANES, fetch_one, client);
    aw_client_free(client);
    return result;
}

static void answer(aw_request *request, void *)
{
    static const aw_header json = {"Content-Type", "application/json"};
    aw_reply(request, 200, (aw_headers){&json, 1}, BODY);
}

static double serve()
{
    aw_server *server;
    aw_error err;
    int port = (int)strtol(target, nullptr, 10);
    must(aw_server_listen("127.0.0.1", port, &(aw_server_options){.handle = answer}, &server, &err),
         &err);
    aw_signal_wait((int[]){SIGINT, SIGTERM}, 2);
    aw_server_close(server);
    return 0;
}

static void query_one(int64_t n, void *db)
{
    int64_t id = n * 7919 % ROWS, named;
    aw_rows rows;
    aw_error err;
    must(aw_db_query(db, "SELECT name, price FROM items WHERE id = $1", AW_PARAMS(aw_int(id)),
                     &rows, &err),
         &err);
    CHECK(rows.count == 1);
    const aw_value *row = aw_row(&rows, 0);
    CHECK(aw_str_to_int(row[0].bytes, &named) && named == id && row[1].integer == id * 3);
    aw_rows_free(&rows);
}

static double sqlite()
{
    aw_db *db;
    aw_error err;
    must(aw_sqlite_open(target, &(aw_db_options){.connections = THREADS}, &db, &err), &err);
    double result = rate(LANES, query_one, db);
    aw_db_close(db);
    return result;
}

static int run(void *name)
{
    static const struct {
        const char *name;
        double (*measure)();
    } workloads[] = {
        {"spawn", spawn},     {"timers", timers},
        {"memory", memory},   {"task-memory", task_memory},
        {"offload", offload}, {"offload-64", offload_64},
        {"fetch", fetch},     {"serve", serve},
        {"sqlite", sqlite},
    };
    for (size_t i = 0; i < AW_COUNT(workloads); i++) {
        if (strcmp(workloads[i].name, name) == 0) {
            printf("%f\n", workloads[i].measure());
            return AW_OK;
        }
    }
    fprintf(stderr, "no such workload: %s\n", (char *)name);
    return AW_INVALID;
}

int main(int argc, char **argv)
{
    if (argc < 4 || !aw_str_to_int(aw_str_of(argv[2]), &warm_up_ms) ||
        !aw_str_to_int(aw_str_of(argv[3]), &measure_ms)) {
        fprintf(stderr, "usage: %s WORKLOAD WARM_UP_MS MEASURE_MS [TARGET]\n", argv[0]);
        return 2;
    }
    target = argc > 4 ? argv[4] : "";
    aw_loop *loop = aw_loop_new(nullptr);
    int rc = aw_loop_run(loop, run, argv[1]);
    aw_loop_free(loop);
    return rc != AW_OK;
}
