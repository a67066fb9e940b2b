/* Where a notification goes: to its channel's binding, or without a sidecar to its webhook.
 *
 * A notification is {"id", "channel", "time", "operation", "metadata", "data"}. */
#pragma once

#include "tasks/task.h"

#define AKIS_STATE_CHANNEL "state"

enum { AKIS_MAX_CHANNELS = 32 };

typedef struct akis_channels {
    const char *names[AKIS_MAX_CHANNELS + 1];
    size_t count;
} akis_channels;

/* Those of a config that has passed its check: each once, in lower case, and in `arena`. */
akis_channels akis_channels_of(akis_value *config, aw_arena *arena);

/* AW_INVALID says what this deployment lacks to serve the channel. */
int akis_check_channel(const struct akis_connections *connections, const char *channel,
                       aw_error *err);

/* One try. Suspends, and is cancellable. Fails as akis_dapr_post does. */
int akis_send_notification(const akis_task_env *env, akis_doc *notification,
                           int64_t *retry_after_ms, aw_error *err);
