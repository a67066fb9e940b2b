/* Trying again, with exponential backoff:
 *
 *     aw_retry retry = {0};
 *     do
 *         rc = attempt();
 *     while (rc == AW_NETWORK && aw_retry_wait(&retry, AW_BACKOFF) == AW_OK);
 */
#pragma once

#include <aw/task.h>

/* A zero member means its default. Zeroed, it waits about 1, 2 and 4 s, and then gives up. */
typedef struct aw_retry {
    int64_t limit;    /* Of retries. Default 3; AW_FOREVER for no limit. */
    int64_t first_ms; /* Default 1,000. Each delay is twice the last. */
    int64_t max_ms;   /* Where the doubling stops. Default 60,000. */
    bool exact;       /* Without it, jitter takes up to a quarter off each delay. */
    int64_t count;    /* Retries so far. */
} aw_retry;

enum { AW_BACKOFF = -1 };

/* Suspends until the next try is due: after `delay_ms` when the other side has named a delay, or
 * after the next of its own for AW_BACKOFF. Cancellable.
 *
 * Returns AW_OK to try again. Returns at once with AW_FULL when the retries are used up, with
 * AW_TIMEOUT when the delay would outlast the task's deadline, and with AW_INVALID when `first_ms`
 * or `max_ms` is negative. */
int aw_retry_wait(aw_retry *retry, int64_t delay_ms);
