/* Events that wait. The message of one is {"body", "origin", "verified"}, and for another mapping
 * than the one that made the body, {"definition", "payload", "rawBody"}. */
#include "engine/events/event.h"
#include "engine/family/letters.h"
#include "engine/fields.h"

#include <inttypes.h>

enum { MAX_FOR_INSTANCE = 1000, MAX_MIB_FOR_INSTANCE = 64, MAX_MIB_FOR_WORKFLOW = 1024 };

static void write_message(aw_buf *out, const akis_request *request)
{
    const akis_event *event = request->event;
    akis_doc *origin = akis_without_credentials(request->origin);
    aw_scope *aside = akis_step_aside(event->raw_body.size + akis_doc_size(request->payload));
    akis_begin_object(out, nullptr);
    akis_put_doc(out, "body", request->payload);
    akis_put_redacted(out, "origin", akis_doc_root(origin));
    akis_put_flag(out, "verified", event->verified);
    akis_put_id(out, "definition", &event->workflow->revision);
    akis_put_doc(out, "payload", event->payload);
    akis_put_str(out, "rawBody", event->raw_body);
    akis_end_object(out);
    akis_step_back(aside);
    akis_doc_unref(origin);
}

static int check_room(akis_store *store, const akis_event_record *record, aw_error *err)
{
    aw_arena arena = {};
    akis_event_records waiting = {};
    int rc = store->waiting_events(store, record, &arena, &waiting, err);
    int64_t bytes = (int64_t)record->message.size;
    for (size_t i = 0; i < waiting.count; i++)
        bytes += waiting.items[i].size;
    aw_arena_free(&arena);
    if (waiting.count >= MAX_FOR_INSTANCE || (waiting.count && bytes > MAX_MIB_FOR_INSTANCE << 20))
        return aw_fail(err, AKIS_TOO_MANY_EVENTS,
                       "the instance is at its limit of %d waiting events, or of %d MiB of them",
                       MAX_FOR_INSTANCE, MAX_MIB_FOR_INSTANCE);
    return rc;
}

int akis_keep_event(akis_engine *engine, const akis_request *request, akis_event_record record,
                    aw_error *err)
{
    akis_store *store = engine->env.store;
    akis_event_bounds bounds = {engine->env.limits->waiting_events, MAX_MIB_FOR_WORKFLOW << 20};
    aw_buf message = {};
    write_message(&message, request);
    record.status = AKIS_EVENT_WAITING;
    record.due_ms = record.received_ms + engine->env.limits->event_ms;
    record.message = aw_buf_str(&message);
    int rc = check_room(store, &record, err) ?: store->put_event(store, &record, bounds, err);
    aw_buf_free(&message);
    if (rc == AKIS_STALE)
        return aw_fail(err, AKIS_TOO_MANY_EVENTS,
                       "the workflow is at its limit of %" PRId64
                       " waiting events (--max-waiting-events), or of %d MiB of them",
                       bounds.count, MAX_MIB_FOR_WORKFLOW);
    if (rc == AW_OK)
        akis_note_expiry(engine, record.due_ms);
    return rc;
}

/* Fills in the payload and the origin of `command`, after a failure too. */
static int read_message(akis_run *run, aw_str text, bool inherited, akis_command *command,
                        aw_error *err)
{
    aw_scope *aside = akis_step_aside(text.size);
    akis_doc *doc = akis_doc_of(text);
    akis_value *message = akis_doc_root(doc);
    akis_event event = {.payload = akis_get_doc(message, "payload"),
                        .raw_body = akis_value_str(akis_get(message, "rawBody")),
                        .verified = akis_get_bool(message, "verified")};
    command->payload = akis_get_doc(message, "body");
    command->origin = akis_get_doc(message, "origin");
    akis_step_back(aside);

    const akis_instance *instance = run->instance;
    akis_id definition = akis_get_id(message, "definition");
    if (akis_id_compare(&definition, &instance->workflow->revision) == 0)
        event.workflow = instance->workflow;
    akis_scene scene = {run->engine, instance, .origin = command->origin};
    int rc = AW_NOT_FOUND;
    if (!command->origin)
        rc = aw_fail(err, AKIS_DAMAGED, "the stored event cannot be read");
    else if (!inherited || !event.verified) /* One workflow's `verify` opens no other. */
        rc = akis_fit_event(&scene, &event, command->transition,
                            akis_reading_verdict(instance, scene.origin, AKIS_UNDECIDED),
                            &command->payload, err);
    akis_doc_unref(event.payload);
    akis_doc_unref(doc);
    return rc;
}

/* A lock may reject the hop only once its data is merged. So that is tried ahead, as it is for a
 * request, and a refusal puts back the instance as it has just been committed. */
static int begin(akis_run *run, akis_command *command, aw_error *err)
{
    if (!akis_may_reject(command->transition)) {
        akis_replace_hop(run, command);
        return AW_OK;
    }
    akis_instance *spare = nullptr;
    int rc = akis_load(run->engine, &run->id, true, &spare, err);
    if (rc != AW_OK)
        return rc;
    akis_replace_hop(run, command);
    if ((rc = akis_take_first_step(run, err)) != AW_OK) {
        akis_pending_free(run->engine, &run->pending);
        akis_instance_unref(run->instance);
        run->instance = akis_instance_ref(spare);
    }
    akis_instance_unref(spare);
    return rc;
}

static int lock_event(akis_engine *engine, const akis_event_record *record, akis_lock **lock,
                      aw_error *err)
{
    char *name = aw_format("event %" PRId64, record->number);
    int rc = akis_lock_take(engine, aw_str_of(name), lock, err);
    free(name);
    return rc;
}

/* Leaves the instance without a hop if the event does not fit, or has just ended. One that does not
 * fit a subflow goes on waiting for its addressee. */
static int take(akis_run *run, const akis_event_record *record, const akis_transition *transition,
                aw_error *err)
{
    akis_store *store = run->engine->env.store;
    aw_arena arena = {};
    aw_str text;
    akis_command command = {.transition = transition};
    bool inherited = akis_is_inherited(run, record);
    akis_lock *lock = nullptr;
    int rc = lock_event(run->engine, record, &lock, err);
    if (rc == AW_OK && inherited)
        rc = akis_check_descent(run, record, err);
    rc = rc ?: akis_load_guardians(run->engine, run->instance, err)
            ?: store->event_message(store, record->number, &arena, &text, err)
            ?: read_message(run, text, inherited, &command, err) ?: begin(run, &command, err);
    bool passes = akis_is_interruption(run, rc) || akis_error_kind_of(rc).http_status == 503;
    if (rc == AW_OK) {
        akis_commit_event(run, *record, AKIS_EVENT_APPLIED, nullptr);
        *AW_PUSH(run->pending.locks, run->pending.lock_count) = lock;
    } else {
        if (!passes && !inherited)
            akis_commit_event(run, *record, AKIS_EVENT_DROPPED, akis_event_reason(&arena, err));
        akis_lock_release(run->engine, lock);
    }
    akis_command_free(&command);
    aw_arena_free(&arena);
    return passes && rc != AW_NOT_FOUND ? rc : AW_OK;
}

static int consider(akis_run *run, const akis_event_record *record, bool *goes_on, aw_error *err)
{
    akis_instance *instance = run->instance;
    const akis_transition *transition = akis_offered_event(instance, record->transition);
    if (!transition && !akis_is_inherited(run, record) &&
        !akis_first_event_transition(instance->workflow, record->transition))
        akis_commit_event(run, *record, AKIS_EVENT_DROPPED,
                          "the instance's version of the workflow has no such event");
    if (!transition || record->due_ms <= aw_wall_ms())
        return AW_OK;

    /* A timer that was due first goes first, or a stream of events would hold it up for ever. */
    akis_command timer;
    if (akis_instance_due_ms(instance) < record->received_ms && akis_take_due(instance, &timer)) {
        akis_replace_hop(run, &timer);
        return AW_OK;
    }

    /* No lock is awaited while another is held, and a refusal needs a commit to go back to. That of
     * provisional work gives up the gate, so it is left to the writer. */
    bool must_commit = run->pending.lock_count || akis_may_reject(transition);
    *goes_on = must_commit && run->provisional;
    if (*goes_on)
        return AW_OK;
    return (must_commit ? akis_commit(run) : AW_OK) ?: take(run, record, transition, err);
}

int akis_attend_events(akis_run *run, bool *goes_on, aw_error *err)
{
    bool completes = run->instance->ending == AKIS_COMPLETED;
    if (!run->instance->workflow->has_events ||
        (!completes && (run->instance->ending || run->instance->hop)))
        return AW_OK;

    aw_arena arena = {};
    akis_event_records waiting = {};
    int rc = akis_gather_events(run, !completes, &arena, &waiting, err);
    for (size_t i = 0; rc == AW_OK && !*goes_on && i < waiting.count; i++) {
        if (completes)
            akis_commit_event(run, waiting.items[i], AKIS_EVENT_DROPPED, AKIS_COMPLETED_FIRST);
        else
            rc = consider(run, &waiting.items[i], goes_on, err);
        *goes_on |= !completes && run->instance->hop;
    }
    free(waiting.items);
    aw_arena_free(&arena);
    return rc;
}
