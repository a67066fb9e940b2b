#pragma once

/* A task that gives the system back what a burst of work has left in malloc's free lists. It runs
 * until it is cancelled. */
int akis_return_memory(void *unused);
