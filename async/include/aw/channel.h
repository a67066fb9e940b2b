/* A bounded queue between the tasks of one loop. Items are copied in and out, in order. */
#pragma once

#include <aw/task.h>

typedef struct aw_channel aw_channel;

/* `capacity` is at least 1. The caller frees the channel. */
aw_channel *aw_channel_new(size_t capacity, size_t item_size);

/* No task may be waiting on it. What its remaining items point to is not freed. */
void aw_channel_free(aw_channel *channel);

/* Suspends while the channel is full. Cancellable, and then sends nothing. Also AW_CLOSED. */
int aw_channel_send(aw_channel *channel, const void *item);

/* Never suspends, and so needs no task: AW_OK, AW_FULL or AW_CLOSED. */
int aw_channel_try_send(aw_channel *channel, const void *item);

/* Suspends while the channel is empty. Cancellable, and then takes nothing. Returns AW_CLOSED once
 * it is closed and empty. */
int aw_channel_receive(aw_channel *channel, void *item);

/* Refuses further items. Those already sent can still be received. */
void aw_channel_close(aw_channel *channel);
