/* Events, as the store keeps them: while they wait, and for a while after they have ended. */
#pragma once

#include "base/id.h"

typedef enum {
    AKIS_EVENT_WAITING = 1,
    AKIS_EVENT_APPLIED,
    AKIS_EVENT_EXPIRED,
    AKIS_EVENT_DROPPED
} akis_event_status;
#define AKIS_EVENT_STATUSES " waiting applied expired dropped"

/* Ids and times that are zero, and absent text, are not set. */
typedef struct akis_event_record {
    int64_t number; /* In the order of arrival. Zero until it is stored. */
    akis_event_status status;
    const char *domain, *flow;
    const char *transition; /* null for a start. */

    /* Whom it is for. With a key alone, it is for the instance that comes to have that key. */
    akis_id instance;
    const char *key;

    const char *id;              /* As its sender gave it. */
    akis_id digest, fingerprint; /* Of the id with its scope; and of the event, if that counts. */
    const char *reason;

    int64_t received_ms;
    int64_t due_ms;               /* While it waits: when it expires. */
    int64_t ended_ms, expires_ms; /* Afterwards. The second: when the record goes. */
    int64_t size;                 /* Of the message. */
    aw_str message;               /* Kept only while it waits, and read only by itself. */
} akis_event_record;

typedef struct akis_event_records {
    akis_event_record *items;
    size_t count;
} akis_event_records;

typedef struct akis_event_search {
    const char *domain, *flow;
    akis_event_status status; /* Zero for any. */
    const char *instance;     /* An id or a key; null for any. */
    int64_t skip, limit;
} akis_event_search;

/* How much may wait in one workflow. */
typedef struct akis_event_bounds {
    int64_t count, bytes;
} akis_event_bounds;
