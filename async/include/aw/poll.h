/* Watches a descriptor, so that a library with sockets of its own can run on the loop. */
#pragma once

#include <aw/loop.h>

typedef struct aw_poll aw_poll;

enum { AW_READABLE = 1, AW_WRITABLE = 2, AW_BROKEN = 4 };

/* Makes `fd` non-blocking, and watches it for nothing yet. `ready` is called outside any task, for
 * as long as a wanted event holds. After AW_BROKEN nothing is watched until the next aw_poll_want.
 * null if the descriptor cannot be watched, or already is. */
aw_poll *aw_poll_new(int fd, void (*ready)(int events, void *arg), void *arg);

/* Replaces the wanted events. Costs nothing when they are the same as before. */
void aw_poll_want(aw_poll *poll, int events);

/* Call it before the descriptor is closed. `ready` may call it too. */
void aw_poll_free(aw_poll *poll);
