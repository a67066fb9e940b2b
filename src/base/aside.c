#include "base/aside.h"

#include <aw/offload.h>

/* Freeing is some twenty times as quick as parsing. */
enum { LARGE_TO_FREE_BYTES = 16 * AKIS_LARGE_BYTES };

typedef struct {
    size_t bytes;
    void (*release)(void *memory);
    void *memory;
} garbage;

aw_scope *akis_step_aside(size_t bytes)
{
    if (bytes < AKIS_LARGE_BYTES || !aw_on_loop())
        return nullptr;
    aw_scope *shield = aw_scope_enter_shielded(AW_FOREVER);
    aw_leave_loop(aw_compute_pool()); /* Without a thread the work is done all the same. */
    return shield;
}

void akis_step_back(aw_scope *aside)
{
    if (!aside)
        return;
    aw_return_to_loop();
    aw_scope_close(aside);
}

static int take_out(void *arg)
{
    garbage g = *(garbage *)arg;
    aw_scope *aside = akis_step_aside(g.bytes);
    g.release(g.memory);
    akis_step_back(aside);
    return AW_OK;
}

void akis_release_aside(size_t bytes, void (*release)(void *memory), void *memory)
{
    if (bytes < LARGE_TO_FREE_BYTES || !aw_on_loop() ||
        aw_spawn(nullptr, "freeing", take_out, &(garbage){bytes, release, memory}) != AW_OK)
        release(memory);
}
