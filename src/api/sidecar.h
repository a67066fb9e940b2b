/* What the API offers to Dapr's sidecar. */
#pragma once

#include <aw/memory.h>

typedef struct akis_topic {
    const char *pubsub, *name;
} akis_topic;

/* A topic whose messages are events. A null transition stands for the start. */
typedef struct akis_subscription {
    akis_topic topic;
    const char *domain, *flow, *transition;
    bool is_raw; /* Its publishers send no CloudEvents. */
} akis_subscription;

typedef struct akis_sidecar {
    aw_str token; /* By which it is known. Empty if it shows none. */
    akis_subscription *subscriptions;
    size_t subscription_count;
    akis_topic continuations; /* Unset if they take no topic. */
} akis_sidecar;

static inline bool akis_has_topics(const akis_sidecar *sidecar)
{
    return sidecar && (sidecar->subscription_count || sidecar->continuations.name);
}
