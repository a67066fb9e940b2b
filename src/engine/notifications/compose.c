/* Asks the scripts what a notification says, and posts it. */
#include "base/log.h"
#include "base/text.h"
#include "engine/family/letters.h"
#include "engine/notifications/notification.h"
#include "tasks/dapr.h"
#include "tasks/notification.h"
#include "json/write.h"

enum { MAX_MESSAGE_BYTES = 256 << 10 };

/* `message` is what a handler has returned. */
static int check_message(akis_doc *message, const char *members, aw_error *err)
{
    if (akis_doc_size(message) > MAX_MESSAGE_BYTES)
        return aw_fail(err, AKIS_SCRIPT_FAILED, "the message exceeds the limit of %d bytes",
                       MAX_MESSAGE_BYTES);
    akis_value *root = akis_doc_root(message);
    bool fits = yyjson_is_obj(root);
    AKIS_JSON_EACH_MEMBER(name, value, root) {
        fits = fits && akis_word_index(members, akis_value_str(name)) >= 0;
    }
    if (!fits)
        return aw_fail(err, AKIS_SCRIPT_FAILED,
                       "the handler must return nothing, or an object with no more than: %s",
                       members);
    if (akis_check_lines(root, "operation", err) != AW_OK ||
        akis_dapr_check_metadata(akis_get_loosely(root, "metadata"), err) != AW_OK)
        return err->status = AKIS_SCRIPT_FAILED;
    return AW_OK;
}

/* `*message` stays null if the handler has nothing to say. The caller releases it in any case. */
static int ask(const akis_scene *scene, akis_program *mapping, akis_handler handler,
               const char *members, akis_doc **message, aw_error *err)
{
    int rc = akis_scene_call(scene, mapping, handler, message, err);
    if (yyjson_is_null(akis_doc_root(*message)))
        akis_doc_replace(message, nullptr);
    return rc ?: *message ? check_message(*message, members, err) : AW_OK;
}

/* Leaves the object open, and in it the metadata. */
static void begin_notification(aw_buf *out, const akis_scene *scene, const akis_id *id,
                               const char *channel, akis_value *message)
{
    const char *operation = yyjson_get_str(akis_get_loosely(message, "operation"));
    akis_begin_object(out, nullptr);
    akis_put_id(out, "id", id);
    akis_put_id(out, "from", scene->instance ? &scene->instance->id : nullptr);
    akis_put_string(out, "channel", channel);
    akis_put_time(out, "time", aw_wall_ms());
    akis_put_string(out, "operation", operation && *operation ? operation : "create");
    akis_begin_object(out, "metadata");
    akis_dapr_put_metadata(out, akis_get_loosely(message, "metadata"), "");
}

/* It only points at the instance: the receiver reads the state with its own rights. */
static void put_state_event(aw_buf *out, const akis_instance *instance, bool completes)
{
    akis_begin_object(out, "data");
    akis_put_id(out, "id", &instance->id);
    akis_put_string(out, "source", "vnext");
    akis_put_string(out, "type", "vnext.workflow");
    akis_put_string(out, "subject", completes ? "workflow-completed" : "workflow-state-change");
    akis_begin_object(out, "data");
    akis_put_string(out, "domain", instance->workflow->domain);
    akis_put_string(out, "flow", instance->workflow->key);
    akis_put_id(out, "id", &instance->id);
    akis_put_string(out, "version", instance->workflow->version);
    akis_end_object(out);
    akis_end_object(out);
}

static int compose_for_state(const akis_scene *scene, akis_program *mapping, const akis_id *id,
                             bool completes, akis_doc **notification, aw_error *err)
{
    akis_doc *message = nullptr;
    int rc = akis_exports(mapping, AKIS_ENRICH)
                 ? ask(scene, mapping, AKIS_ENRICH, "metadata operation", &message, err)
                 : AW_OK;
    if (rc == AW_OK) {
        aw_buf out = {};
        akis_value *metadata = akis_get_loosely(akis_doc_root(message), "metadata");
        begin_notification(&out, scene, id, AKIS_STATE_CHANNEL, akis_doc_root(message));
        if (!akis_get_loosely(metadata, "instanceId"))
            akis_put_id(&out, "instanceId", &scene->instance->id);
        if (!akis_get_loosely(metadata, "state"))
            akis_put_string(&out, "state", scene->instance->state->key);
        akis_end_object(&out);
        put_state_event(&out, scene->instance, completes);
        akis_end_object(&out);
        *notification = akis_doc_take(&out);
    }
    akis_doc_unref(message);
    return rc;
}

static int compose_for_channel(akis_scene scene, const char *channel, const akis_id *id,
                               akis_doc **notification, aw_error *err)
{
    if (!akis_exports(scene.entry->mapping, AKIS_CHANNEL_HANDLER))
        return aw_fail(err, AKIS_SCRIPT_FAILED, "the mapping exports no channelHandler");
    aw_buf out = {};
    akis_put_string(&out, nullptr, channel);
    scene.task = akis_doc_take(&out);
    akis_doc *message = nullptr;
    int rc = ask(&scene, scene.entry->mapping, AKIS_CHANNEL_HANDLER, "data metadata operation",
                 &message, err);
    akis_value *data = akis_get_loosely(akis_doc_root(message), "data");
    if (rc == AW_OK && message && !data)
        rc = aw_fail(err, AKIS_SCRIPT_FAILED, "the message has no data");
    if (rc == AW_OK && message) {
        begin_notification(&out, &scene, id, channel, akis_doc_root(message));
        akis_end_object(&out);
        akis_put_value(&out, "data", data);
        akis_end_object(&out);
        *notification = akis_doc_take(&out);
    }
    akis_doc_unref(message);
    akis_doc_unref(scene.task);
    return rc;
}

/* Takes it over. */
static void post(akis_run *run, const char *channel, akis_doc *notification)
{
    akis_id queue = akis_queue_id(channel, 0);
    akis_post_letter(run, &queue, notification);
}

/* AW_NOT_FOUND if there is nothing to say. A function has no commit, and so sends it at once. */
static int dispatch(const akis_scene *scene, const char *channel, aw_error *err)
{
    const akis_task_env *env = scene->engine->env.tasks;
    akis_id key = akis_scene_idempotency_key(scene);
    akis_id id = AKIS_DIGEST(akis_id_bytes(&key), aw_str_of(channel));
    akis_doc *notification = nullptr;
    int rc = AW_OK;
    if (akis_check_channel(env->connections, channel, err) != AW_OK)
        return AKIS_SCRIPT_FAILED;
    if (strcmp(channel, AKIS_STATE_CHANNEL) != 0)
        rc = compose_for_channel(*scene, channel, &id, &notification, err);
    else if (scene->instance)
        rc = compose_for_state(scene, scene->entry->mapping, &id, false, &notification, err);
    if (!notification)
        return rc ?: AW_NOT_FOUND;

    if (scene->run)
        post(scene->run, channel, akis_doc_ref(notification));
    else if (akis_send_notification(env, notification, nullptr, err) != AW_OK)
        rc = aw_canceled() ?: AKIS_SCRIPT_FAILED;
    akis_doc_unref(notification);
    return rc;
}

enum { DISPATCHED, SKIPPED, ERRORS, LIST_COUNT };
#define LISTS "dispatched skipped errors"

/* One that fails does not hold back the others. Each list is a JSON array that is still open. */
static int dispatch_all(const akis_scene *scene, akis_value *request, aw_buf lists[LIST_COUNT])
{
    aw_arena arena = {};
    akis_channels channels = akis_channels_of(request, &arena);
    int rc = AW_OK;
    for (size_t i = 0; rc == AW_OK && i < channels.count; i++) {
        aw_error err;
        const char *channel = channels.names[i];
        int outcome = dispatch(scene, channel, &err);
        if (outcome == AW_OK || outcome == AW_NOT_FOUND) {
            akis_put_string(&lists[outcome == AW_OK ? DISPATCHED : SKIPPED], nullptr, channel);
        } else if (outcome == AKIS_SCRIPT_FAILED) {
            aw_error_wrap(&err, "%s", channel);
            akis_put_redacted_string(&lists[ERRORS], nullptr, err.message);
            akis_log("error", "the task \"%s\" of %s/%s sends nothing to the channel %s",
                     scene->entry->key, akis_scene_owner(scene)->domain,
                     akis_scene_owner(scene)->key, err.message);
        } else {
            rc = outcome;
        }
    }
    aw_arena_free(&arena);
    return rc;
}

int akis_run_notification(const akis_scene *scene, akis_doc *request, akis_doc **response)
{
    int64_t began_ns = aw_now_ns();
    aw_buf out = {}, lists[LIST_COUNT] = {};
    for (size_t i = 0; i < LIST_COUNT; i++)
        akis_begin_array(&lists[i], nullptr);
    aw_error err;
    bool is_valid = akis_notification_task.check(akis_doc_await_root(request), &err) == AW_OK;
    int rc = is_valid ? dispatch_all(scene, akis_doc_root(request), lists) : AW_OK;

    akis_begin_object(&out, nullptr);
    akis_put_verdict(&out, &akis_notification_task, is_valid ? 200 : 500,
                     is_valid ? nullptr : err.message);
    akis_put_json(&out, "data", AW_STR("null"));
    akis_begin_object(&out, "metadata");
    for (size_t i = 0; i < LIST_COUNT; i++) {
        akis_end_array(&lists[i]);
        akis_put_named_json(&out, akis_word_at(LISTS, i), aw_buf_str(&lists[i]));
        aw_buf_free(&lists[i]);
    }
    akis_end_object(&out);
    akis_put_int(&out, "executionDurationMs", aw_ms_since(began_ns));
    akis_end_object(&out);
    if (rc == AW_OK)
        *response = akis_doc_take(&out);
    aw_buf_free(&out);
    return rc;
}

int akis_announce_state(akis_run *run, const akis_hop *hop)
{
    const akis_state *state = run->instance->state;
    akis_scene scene = akis_scene_of(run, hop);
    akis_doc **composed = aw_alloc(state->notification_count * sizeof *composed);
    aw_error err;
    int rc = AW_OK;
    for (scene.index = 0; rc == AW_OK && scene.index < state->notification_count; scene.index++) {
        const akis_state_notification *entry = &state->notifications[scene.index];
        akis_id id = akis_scene_idempotency_key(&scene);
        bool applies;
        rc = akis_scene_test(&scene, entry->rule, &applies, &err);
        if (rc == AW_OK && applies)
            rc = compose_for_state(&scene, entry->mapping, &id, hop->completes,
                                   &composed[scene.index], &err);
    }
    /* All or none, since a retry begins with the first again. */
    for (size_t i = 0; i < state->notification_count; i++) {
        if (rc == AW_OK && composed[i])
            post(run, AKIS_STATE_CHANNEL, composed[i]);
        else
            akis_doc_unref(composed[i]);
    }
    free(composed);
    if (rc == AW_OK)
        return rc;
    aw_error_wrap(&err, "a notification of \"%s\" failed", state->key);
    return akis_fail_hop(run, hop, rc, &err);
}
