/* The store, as the engine sees it. It keeps the documents inside a record without reading them.
 *
 * Every call suspends. Reads see only what is committed, and fail with AKIS_STORE_FAILED; what they
 * give lives in the caller's arena. A write returns once it is on disk, is not cancellable, and if
 * it fails has changed nothing. */
#pragma once

#include "base/id.h"
#include "store/event.h"
#include "store/query.h"

typedef struct akis_store akis_store;

/* An instance. Times that are zero, and absent text, are not set. */
typedef struct akis_record {
    akis_id id, definition;
    const char *domain, *flow, *key, *state;
    char status;
    int64_t revision; /* Counts its commits, from 1. */
    int64_t created_ms, modified_ms;
    int64_t queued_ms; /* Set while it has work to do, whether or not that is running. */
    int64_t due_ms;    /* Otherwise, when its first timer is due. */
    aw_str details, work, data;

    /* These two are only read, and only matter in a cluster. An orphan's last owner has gone
     * without a clean stop, and nobody has committed it since. */
    enum : uint8_t { AKIS_OURS, AKIS_NOBODYS, AKIS_ANOTHERS } owner;
    bool is_orphan;
} akis_record;

/* More of an instance, for the store to find it by. It is written but never read back. */
typedef struct akis_facets {
    char type;              /* 'R' for a root, 'S' for a subflow, 'P' for a subprocess. */
    akis_id parent, branch; /* The second is the subflow that it waits for. Either may be unset. */
    bool borrows_key;       /* The key is its parent's, and so need not be unique. */
    bool keeps_key;         /* It holds its key after it has completed, too. */
    const char *stage;
    int state_type, state_subtype;
    int64_t completed_ms;

    /* Whose effective state may be this one's, parent first. */
    const akis_id *ancestors;
    size_t ancestor_count;
} akis_facets;

enum { AKIS_LETTERS_PAGE = 16, AKIS_CHILDREN_PAGE = 256 };

/* A message to another instance. */
typedef struct akis_letter {
    akis_id target;
    aw_str text;
    int64_t number; /* The commit chooses it. */
} akis_letter;

/* The trace of a request that carried an Idempotency-Key. */
typedef struct akis_receipt {
    akis_id key, request, instance;
    int64_t expires_ms;
    aw_str outcome;    /* Absent until the instance has come to rest. */
    int64_t execution; /* An akis_execution. */
} akis_receipt;

/* A named lock. */
typedef struct akis_lease {
    char *name;
    int64_t expires_ms;
} akis_lease;

/* One transaction on one instance. */
typedef struct akis_change {
    akis_record record; /* Absent data stays as it is. */
    bool claims_key;    /* The record's key is new to it. */
    bool disowns;       /* In a cluster, its work is left to whichever node claims it. */
    akis_facets facets;
    aw_str history;

    /* New incidents, the last of which has the number `last_incident`; and, unless zero, the
     * number up to which they are now resolved. */
    const aw_str *incidents;
    size_t incident_count;
    int64_t last_incident, resolved;

    bool clears_journal; /* Before `journal` is added. */
    aw_str journal;

    akis_letter *letters; /* For the outbox. */
    size_t letter_count;
    int64_t delivered; /* The number of a letter that leaves it. */

    /* Those that it takes from whoever had them, or with no expiry gives up if they are its own. */
    const akis_lease *leases;
    size_t lease_count;
    bool frees_leases; /* All of them. */

    bool claims_events;        /* Those that wait for its key are now its own. */
    akis_event_records events; /* That end. One without a number is new. */

    int64_t inbox_taken; /* Messages up to this number are removed. */
    const akis_receipt *receipt;

    /* Earlier receipts that now get their outcome. */
    const akis_id *answered;
    size_t answered_count;
    aw_str outcome;
} akis_change;

typedef struct akis_message {
    int64_t number;
    aw_str text;
} akis_message;

typedef struct akis_messages {
    akis_message *items;
    size_t count;
} akis_messages;

/* The two orders in which instances wait for the engine, and a place in one of them. */
typedef enum { AKIS_QUEUED, AKIS_DUE, AKIS_LINE_COUNT } akis_line;

typedef struct akis_place {
    int64_t time_ms;
    akis_id id;
} akis_place;

typedef struct akis_definition {
    akis_id revision;
    const char *domain, *flow;
    aw_str bundle;
} akis_definition;

/* An entry of the key-value store that tasks and caches share. */
typedef struct akis_kept {
    const char *domain, *key;
    aw_str value;       /* JSON. */
    akis_id etag;       /* The writer chooses it. */
    int64_t expires_ms; /* Zero for never. */
} akis_kept;

struct akis_store {
    bool crashed;    /* The last server to use it did not close it. */
    aw_error health; /* The last write's failure, until the store works again. */

    struct akis_cluster *cluster; /* Null unless other servers may share the store. */

    /* These four give AW_NOT_FOUND when there is none. `find` gives the instance that holds the
     * key; failing that, unless `holder_only`, the last one that had it. */
    int (*load)(akis_store *store, const akis_id *id, bool with_data, aw_arena *arena,
                akis_record *record, aw_error *err);
    int (*find)(akis_store *store, const char *domain, const char *flow, const char *key,
                bool holder_only, akis_id *id, aw_error *err);
    int (*receipt)(akis_store *store, const akis_id *key, int64_t now_ms, aw_arena *arena,
                   akis_receipt *receipt, aw_error *err);
    int (*definition)(akis_store *store, const akis_id *revision, aw_arena *arena, aw_str *bundle,
                      aw_error *err);

    /* Oldest first. History is read in pages, each after the revision where the last one ended. */
    int (*inbox)(akis_store *store, const akis_id *id, aw_arena *arena, akis_messages *messages,
                 aw_error *err);
    int (*history)(akis_store *store, const akis_id *id, int64_t after, aw_arena *arena,
                   akis_messages *page, aw_error *err);
    int (*components)(akis_store *store, int64_t after, aw_arena *arena, akis_messages *published,
                      aw_error *err);

    /* A page of the history that is older than that revision, newest first. */
    int (*history_before)(akis_store *store, const akis_id *id, int64_t before, aw_arena *arena,
                          akis_messages *page, aw_error *err);

    int (*journal)(akis_store *store, const akis_id *id, aw_arena *arena, akis_messages *entries,
                   aw_error *err);
    int (*letters)(akis_store *store, const akis_id *target, int64_t limit, aw_arena *arena,
                   akis_messages *page, aw_error *err);

    /* A page of the instances that one has started, in the order of their ids and without their
     * data. */
    int (*children)(akis_store *store, const akis_id *parent, const akis_id *after, aw_arena *arena,
                    akis_record **records, size_t *count, aw_error *err);

    /* Up to `*count` instances that letters wait for, in the order of their ids. Sets `*count`. */
    int (*addressees)(akis_store *store, const akis_id *after, akis_id *ids, size_t *count,
                      aw_error *err);

    int (*list)(akis_store *store, const akis_search *search, aw_arena *arena, akis_hits *hits,
                aw_error *err);

    /* Says which fields of the workflow's data are to be indexed. Never suspends: that is done in
     * the background, and lists are right meanwhile. */
    void (*index)(akis_store *store, const char *domain, const char *flow, const aw_str *paths,
                  size_t count);

    /* Newest first. A message's number is when it was resolved, or zero. */
    int (*incidents)(akis_store *store, const akis_id *id, int64_t skip, int64_t limit,
                     aw_arena *arena, akis_messages *page, aw_error *err);

    /* Calls `each` for every workflow that a definition has been stored for. */
    int (*workflows)(akis_store *store,
                     void (*each)(void *arg, const char *domain, const char *flow), void *arg,
                     aw_error *err);

    /* The definitions that have been stored for a domain, by workflow and without their bundles. */
    int (*revisions)(akis_store *store, const char *domain, aw_arena *arena,
                     akis_definition **found, size_t *count, aw_error *err);

    /* Up to `*count` places of the line, from `from` on. Sets `*count`. */
    int (*waiting)(akis_store *store, akis_line line, const akis_place *from, akis_place *places,
                   size_t *count, aw_error *err);

    /* AKIS_STALE unless the stored revision is the one before the record's, and its key is free. */
    int (*commit)(akis_store *store, const akis_change *change, aw_error *err);

    /* Adds to an instance's journal alone. AKIS_STALE unless that is its stored revision. */
    int (*append)(akis_store *store, const akis_id *id, int64_t revision, aw_str entry,
                  aw_error *err);

    /* Any of these at once: adds to an instance's inbox, keeps a receipt, removes a letter. */
    int (*post)(akis_store *store, const akis_id *id, const akis_message *message,
                const akis_receipt *receipt, int64_t delivered, aw_error *err);

    /* Gives the letter of that number another target and text, if it is still in the outbox. */
    int (*readdress)(akis_store *store, const akis_letter *letter, aw_error *err);

    /* AW_NOT_FOUND if the lease has expired, or nobody has it. */
    int (*lease_owner)(akis_store *store, const char *name, int64_t now_ms, akis_id *owner,
                       aw_error *err);

    /* `get_value` fills in `*kept` from its domain and key, or gives AW_NOT_FOUND; so does
     * `delete_value` when there is none. With `expected`, a write is AKIS_STALE unless that is the
     * stored etag; an unset one expects no entry. */
    int (*get_value)(akis_store *store, int64_t now_ms, aw_arena *arena, akis_kept *kept,
                     aw_error *err);
    int (*put_value)(akis_store *store, int64_t now_ms, const akis_kept *kept,
                     const akis_id *expected, aw_error *err);
    int (*delete_value)(akis_store *store, int64_t now_ms, const akis_kept *kept,
                        const akis_id *expected, aw_error *err);

    /* Events, without their messages: those with that digest that wait or were applied; those that
     * wait for the instance or the key of `like`, oldest first; those that expire next; and a page,
     * oldest first. */
    int (*same_events)(akis_store *store, const akis_id *digest, aw_arena *arena,
                       akis_event_records *found, aw_error *err);
    int (*waiting_events)(akis_store *store, const akis_event_record *like, aw_arena *arena,
                          akis_event_records *found, aw_error *err);
    int (*due_events)(akis_store *store, int64_t limit, aw_arena *arena, akis_event_records *found,
                      aw_error *err);
    int (*list_events)(akis_store *store, const akis_event_search *search, aw_arena *arena,
                       akis_event_records *found, aw_error *err);

    /* AW_NOT_FOUND unless the event waits. */
    int (*event_message)(akis_store *store, int64_t number, aw_arena *arena, aw_str *message,
                         aw_error *err);

    /* AKIS_STALE if the event is to wait, and that would pass its workflow's bounds. */
    int (*put_event)(akis_store *store, const akis_event_record *event, akis_event_bounds bounds,
                     aw_error *err);

    /* Ends those of them that still wait. There must be some. */
    int (*end_events)(akis_store *store, akis_event_records events, aw_error *err);

    /* Storing the same definition again does nothing. */
    int (*put_definition)(akis_store *store, const akis_definition *definition, aw_error *err);
    int (*put_component)(akis_store *store, aw_str component, aw_error *err);

    /* Removes some expired receipts, leases, values and records of events. AW_NOT_FOUND if there
     * were none. */
    int (*expire)(akis_store *store, int64_t now_ms, aw_error *err);

    /* Records a clean stop, and frees the store. */
    void (*close)(akis_store *store);
};
