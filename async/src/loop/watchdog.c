/* A thread that looks at the loop's beat a few times in each `slow_ms`, and not at all while the
 * loop sleeps. When the beat stands still, a signal has the loop's thread describe itself. */
#include "internal.h"

#include <errno.h>
#include <execinfo.h>
#include <inttypes.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>

enum {
    LOOKS = 4, /* Counted, not timed, so that a process which was suspended is not blamed. */
    ANSWER_MS = 100,
    MAX_FRAMES = 32,
    HANDLER_FRAMES = 2,
    QUESTION = SIGURG, /* Ignored by default, and all but unused. */
};

struct aw_watchdog {
    aw_loop *loop;
    pthread_t thread, watched;
    sem_t roused, answered;
    atomic_bool resting, stopping, asking;
    _Atomic uint64_t reports;

    /* The answer. */
    _Atomic uint64_t beat;
    char task[64];
    void *frames[MAX_FRAMES];
    int frame_count;
};

static void answer(int)
{
    aw_watchdog *dog = aw__thread.loop ? aw__thread.loop->watchdog : nullptr;
    if (!dog || !atomic_exchange(&dog->asking, false))
        return;
    int saved = errno;
    const aw_task *task = aw__thread.task;
    strncpy(dog->task, task && task->name ? task->name : "", sizeof dog->task - 1);
    dog->frame_count = backtrace(dog->frames, MAX_FRAMES);
    atomic_store(&dog->beat, atomic_load(&dog->loop->beat));
    sem_post(&dog->answered);
    errno = saved;
}

/* False if the time passed. */
static bool await_post(sem_t *semaphore, int64_t wait_ns)
{
    uint64_t end_ns = uv_hrtime() + (uint64_t)wait_ns;
    struct timespec end = {(time_t)(end_ns / 1000000000), (long)(end_ns % 1000000000)};
    int rc;
    while ((rc = sem_clockwait(semaphore, CLOCK_MONOTONIC, &end)) != 0 && errno == EINTR)
        continue;
    return rc == 0;
}

/* False if the thread cannot answer, as when it is waiting for a disk. */
static bool ask(aw_watchdog *dog)
{
    backtrace(&(void *){nullptr}, 1); /* Its first call loads a library, which a handler may not. */
    atomic_store(&dog->asking, true);
    pthread_kill(dog->watched, QUESTION);
    while (!await_post(&dog->answered, ANSWER_MS * AW__NS_PER_MS)) {
        if (atomic_exchange(&dog->asking, false))
            return false;
    }
    return true;
}

static void print_report(const aw_blockage *blockage, void *)
{
    fprintf(stderr, "the loop has been blocked for over %" PRId64 " ms, by %s%s\n%s",
            blockage->for_ms, blockage->task ? "task " : "a callback", blockage->task ?: "",
            blockage->backtrace);
}

static void report(aw_watchdog *dog, uint64_t beat)
{
    const aw_loop_options *options = &dog->loop->options;
    atomic_fetch_add(&dog->reports, 1);
    /* If the loop has moved on, the answer would blame a bystander. */
    bool known = ask(dog) && atomic_load(&dog->beat) == beat;
    char **names = known ? backtrace_symbols(dog->frames, dog->frame_count) : nullptr;
    aw_buf trace = {};
    for (int i = HANDLER_FRAMES; names && i < dog->frame_count; i++)
        aw_buf_printf(&trace, "  %s\n", names[i]);
    aw_blockage blockage = {options->slow_ms, known && *dog->task ? dog->task : nullptr,
                            aw_buf_str(&trace).data};
    (options->on_blocked ?: print_report)(&blockage, options->arg);
    aw_buf_free(&trace);
    free(names);
}

static void rest(aw_watchdog *dog, uint64_t beat)
{
    atomic_store(&dog->resting, true);
    if (atomic_load(&dog->loop->beat) != beat && atomic_exchange(&dog->resting, false))
        return;
    while (sem_wait(&dog->roused) != 0)
        continue;
}

static void *watch(void *arg)
{
    aw_watchdog *dog = arg;
    int64_t period_ns = dog->loop->options.slow_ms * (AW__NS_PER_MS / LOOKS);
    for (uint64_t last = 0, looks = 0; !atomic_load(&dog->stopping);) {
        uint64_t beat = atomic_load(&dog->loop->beat);
        looks = beat == last ? looks + 1 : 0;
        last = beat;
        if (looks == LOOKS && beat % 2 == 0)
            report(dog, beat);
        if (looks >= LOOKS && beat % 2 == 1)
            rest(dog, beat);
        else
            await_post(&dog->roused, period_ns);
    }
    return nullptr;
}

aw_watchdog *aw__watchdog_start(aw_loop *loop)
{
    if (loop->options.slow_ms > AW_FOREVER / AW__NS_PER_MS)
        return nullptr;
    sigaction(QUESTION, &(struct sigaction){.sa_handler = answer, .sa_flags = SA_RESTART}, nullptr);
    aw_watchdog *dog = aw_alloc(sizeof *dog);
    dog->loop = loop;
    dog->watched = pthread_self();
    sem_init(&dog->roused, 0, 0);
    sem_init(&dog->answered, 0, 0);
    int rc = pthread_create(&dog->thread, nullptr, watch, dog);
    if (rc != 0)
        aw_panic("cannot start the watchdog's thread: %s", strerror(rc));
    return dog;
}

void aw__watchdog_rouse(aw_watchdog *dog)
{
    if (dog && atomic_load(&dog->resting) && atomic_exchange(&dog->resting, false))
        sem_post(&dog->roused);
}

uint64_t aw__watchdog_reports(const aw_watchdog *dog)
{
    return dog ? atomic_load(&dog->reports) : 0;
}

void aw__watchdog_stop(aw_watchdog *dog)
{
    if (!dog)
        return;
    atomic_store(&dog->stopping, true);
    sem_post(&dog->roused);
    pthread_join(dog->thread, nullptr);
    dog->loop->watchdog = nullptr;
    sem_destroy(&dog->roused);
    sem_destroy(&dog->answered);
    free(dog);
}
