/* Events: starts and transitions that are kept until their instance can take them.
 *
 * An instance never rests while an event waits that it could take. An event is stored under the
 * instance's gate, or under the lock of a key that nobody has yet, and the writer looks under the
 * gate before each rest. So there is no wake-up to lose, and what arrives for an instance at rest
 * passes nothing. Its record ends in the commit that begins its hop.
 *
 * Open subflows look at their ancestors' events too, so their gates are held as well, from the top
 * down. Whoever takes an event holds its lock until that commit. */
#pragma once

#include "engine/permit.h"
#include "engine/scene.h"

#define AKIS_COMPLETED_FIRST "the instance has completed"

typedef struct akis_event {
    const akis_workflow *workflow; /* Whose mapping has made the request's payload, if known. */
    akis_doc *payload;             /* As it was sent. */
    aw_str raw_body;
    bool verified; /* Which stands in for the sender's roles. */

    /* As in akis_event_record. Without a digest, no repeat is known as one. */
    const char *id;
    akis_id digest, fingerprint;

    /* What has become of it, once it is accepted. */
    akis_event_status status;
    bool repeated;
    const char *reason; /* Why it was dropped. */
} akis_event;

/* intake.c. For a request with an `event`. A transition with no instance is one whose selector has
 * matched none. Unlike other failures, one that is hopeless leaves a record. */
akis_submit_fn akis_engine_event;

/* fit.c. Whether an event that is refused so would be refused again. */
bool akis_is_hopeless(int status);

/* Runs the `verify` of each of the scripts that `workflow` has for the transition, or for null the
 * start. `*verified` is set if there are any and all pass. */
int akis_verify_event(const akis_scene *scene, const char *transition, bool *verified,
                      aw_error *err);

/* AKIS_UNAUTHENTICATED unless the script's `verify` returns true. */
int akis_verify(const akis_scene *scene, akis_program *program, aw_error *err);

/* `*mapped` is { instanceKey, body, selector, last, id }, and `*body` a copy of that member. Both
 * are replaced. */
int akis_map_event(akis_engine *engine, const akis_event *event, akis_program *mapping,
                   akis_doc *origin, akis_doc **mapped, akis_doc **body, aw_error *err);

/* The transition by which an instance that has no work would take the event, or null. */
const akis_transition *akis_offered_event(const akis_instance *instance, const char *name);

/* Checks the sender and the data for an instance that is about to take `transition`. `*body` is
 * made anew if that has another mapping. */
int akis_fit_event(const akis_scene *scene, const akis_event *event,
                   const akis_transition *transition, akis_verdict reading, akis_doc **body,
                   aw_error *err);

/* What can be checked ahead: fails if no state of the scene's instance, which may be blank, would
 * take the event. With `may_defer`, roles that depend on the instance pass. */
int akis_vet_event(const akis_scene *scene, const akis_event *event, const char *transition,
                   akis_doc *body, bool may_defer, aw_error *err);

/* waiting.c. Stores `record` with all that applying the event will need. AKIS_TOO_MANY_EVENTS past
 * a bound. */
int akis_keep_event(akis_engine *engine, const akis_request *request, akis_event_record record,
                    aw_error *err);

/* For a writer that holds the gate and is about to rest. Begins the hop of the first event that
 * the instance can take, and drops those that it never will. With `*goes_on`, the writer must
 * commit and go on working. May replace `run->instance`. */
int akis_attend_events(akis_run *run, bool *goes_on, aw_error *err);

/* lineage.c. Those that wait for the instance, and with `inherited` for its ancestors, oldest
 * first. Free `all->items`, after a failure too. */
int akis_gather_events(const akis_run *run, bool inherited, aw_arena *arena,
                       akis_event_records *all, aw_error *err);

/* Whether one of those waits for an ancestor. */
bool akis_is_inherited(const akis_run *run, const akis_event_record *record);

/* AW_NOT_FOUND unless it comes down to the instance: through subflows that are open, and past
 * states that do not offer it. */
int akis_check_descent(const akis_run *run, const akis_event_record *record, aw_error *err);

/* endings.c. The first marks the record alone; `reason` may be null, and is borrowed. */
void akis_end_event(const akis_engine *engine, akis_event_record *record, akis_event_status status,
                    const char *reason);

/* Makes that part of the run's next commit, and copies the record's text. */
void akis_commit_event(akis_run *run, akis_event_record record, akis_event_status status,
                       const char *reason);

/* Stores one that has ended on arrival, without a commit of an instance. */
int akis_record_event(akis_engine *engine, akis_event_record record, akis_event_status status,
                      const char *reason, aw_error *err);

/* "CODE: text", free of secrets. */
const char *akis_event_reason(aw_arena *arena, const aw_error *cause);

/* Logs those that have expired or been dropped, once that is committed. */
void akis_log_events(akis_event_records events);

/* The task that expires events; and how it is told of one that is due then. */
int akis_expire_events(void *engine);
void akis_note_expiry(akis_engine *engine, int64_t due_ms);
