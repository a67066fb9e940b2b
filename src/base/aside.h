/* Work on a large document is done off the loop:
 *
 *     aw_scope *aside = akis_step_aside(text.size);
 *     ...
 *     akis_step_back(aside);
 *
 * In between, a task may use only what is its own or immutable. All of json/ is fit for that. */
#pragma once

#include <aw/task.h>

/* From this size on, going over it takes about as long as a script may hold the loop. */
enum { AKIS_LARGE_BYTES = 64 * 1024 };

/* Both suspend, unless `bytes` is small or the task is off the loop already. Not cancellable. */
aw_scope *akis_step_aside(size_t bytes);
void akis_step_back(aw_scope *aside);

/* Calls `release`, on another thread if there is much to give back. Never suspends. */
void akis_release_aside(size_t bytes, void (*release)(void *memory), void *memory);
