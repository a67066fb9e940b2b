/* Gives the system back what a burst of work has left in the allocator, which has a heap for each
 * thread. */
#pragma once

/* For the calling thread. */
void akis_return_memory();

/* A task that does so for the loop's, until it is cancelled. */
int akis_return_memory_in_lulls(void *unused);
