/* Looks up host names without ever making the loop wait. */
#pragma once

#include <aw/map.h>
#include <aw/task.h>

/* Ready when zeroed. */
typedef struct aw_resolver {
    aw_map lookups; /* By name: those that run, and answers that are still fresh. */
    size_t running;
    aw_cond changed;
} aw_resolver;

/* Suspends until the name's addresses are known. Cancellable. `*addresses` is a list with commas,
 * valid until the task next suspends. */
int aw__resolve(aw_resolver *resolver, const char *name, const char **addresses, aw_error *err);

/* No task may be waiting. */
void aw__resolver_close(aw_resolver *resolver);
