#include <aw/crypto.h>
#include <aw/retry.h>

static int64_t backoff_ms(const aw_retry *retry)
{
    int64_t max_ms = retry->max_ms ?: 60000, delay_ms = retry->first_ms ?: 1000;
    for (int64_t i = 0; i < retry->count && delay_ms < max_ms; i++)
        delay_ms = delay_ms > max_ms / 2 ? max_ms : delay_ms * 2;
    uint64_t chance = 0;
    if (!retry->exact)
        aw_randomize(&chance, sizeof chance);
    return delay_ms - (int64_t)(chance % (uint64_t)(delay_ms / 4 + 1));
}

int aw_retry_wait(aw_retry *retry, int64_t delay_ms)
{
    if (retry->first_ms < 0 || retry->max_ms < 0)
        return AW_INVALID;
    if (retry->count >= (retry->limit ?: 3))
        return AW_FULL;
    if (delay_ms < 0)
        delay_ms = backoff_ms(retry);
    if (delay_ms >= aw_time_left_ms())
        return aw_canceled() ?: AW_TIMEOUT;
    retry->count++;
    return aw_sleep(delay_ms);
}
