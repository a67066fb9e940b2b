/* What the server says about its own loop. */
#pragma once

#include <aw/task.h>

/* With the watchdog on. It stays quiet until akis_diagnose runs, since starting up may block. */
aw_loop *akis_loop_new();

/* A task. Logs the loop's counters and tasks on each SIGUSR1, until it is cancelled. */
int akis_diagnose(void *unused);
