#include "cli/topics.h"

#include "base/log.h"
#include "base/secrets.h"
#include "tasks/dapr.h"

static bool is_same(const akis_topic *a, const akis_topic *b)
{
    return strcmp(a->pubsub, b->pubsub) == 0 && strcmp(a->name, b->name) == 0;
}

/* Dapr would deliver a topic to only one of its subscriptions. */
static int read_topic(akis_topics *topics, aw_str text, akis_topic *topic, aw_error *err)
{
    aw_str pubsub;
    if (!aw_str_next(&text, '/', &pubsub) || !text.data)
        return aw_fail(err, AW_INVALID, "a topic is written PUBSUB/TOPIC");
    *topic = (akis_topic){aw_arena_dup(&topics->arena, pubsub), aw_arena_dup(&topics->arena, text)};
    for (size_t i = 0; i < topics->sidecar.subscription_count; i++) {
        if (is_same(topic, &topics->sidecar.subscriptions[i].topic))
            return aw_fail(err, AW_INVALID, "the topic has a subscription already");
    }
    return akis_dapr_check_name("the component's name", aw_str_of(topic->pubsub), err)
               ?: akis_dapr_check_topic("the topic", aw_str_of(topic->name), err);
}

static bool read_event(aw_arena *arena, aw_str text, akis_subscription *subscription)
{
    const char **names[] = {&subscription->domain, &subscription->flow, &subscription->transition};
    aw_str name;
    for (size_t i = 0; aw_str_next(&text, '/', &name); i++) {
        if (i == AW_COUNT(names) || !name.size)
            return false;
        *names[i] = aw_arena_dup(arena, name);
    }
    return subscription->flow != nullptr;
}

static int subscribe(akis_topics *topics, const char *rule, bool is_raw, aw_error *err)
{
    akis_subscription subscription = {.is_raw = is_raw};
    const char *equals = strrchr(rule, '=');
    if (!equals || !read_event(&topics->arena, aw_str_of(equals + 1), &subscription))
        return aw_fail(err, AW_INVALID,
                       "write PUBSUB/TOPIC=DOMAIN/WORKFLOW for a start, and add /TRANSITION for a "
                       "transition");
    int rc = read_topic(topics, (aw_str){rule, (size_t)(equals - rule)}, &subscription.topic, err);
    if (rc == AW_OK)
        *AW_PUSH(topics->sidecar.subscriptions, topics->sidecar.subscription_count) = subscription;
    return rc;
}

static int subscribe_all(akis_topics *topics, const akis_strings *rules, bool is_raw, aw_error *err)
{
    for (size_t i = 0; i < rules->count; i++) {
        if (subscribe(topics, rules->items[i], is_raw, err) != AW_OK)
            return aw_fail(err, AW_INVALID, "--dapr-subscribe%s \"%s\": %s", is_raw ? "-raw" : "",
                           rules->items[i], err->message);
    }
    return AW_OK;
}

static int publish(akis_broker *broker, const akis_id *id, aw_error *err)
{
    const akis_topics *topics = AW_CONTAINER(broker, akis_topics, broker);
    const akis_topic *topic = &topics->sidecar.continuations;
    char *message = aw_format("{\"instanceId\":\"%s\"}", akis_id_text(id).chars);
    int rc = akis_dapr_publish(topics->connections->sidecar, topic->pubsub, topic->name,
                               aw_str_of(message), broker->grace_ms, err);
    free(message);
    return rc;
}

static int offer_broker(akis_topics *topics, const akis_options *options, aw_error *err)
{
    const char *topic = options->continuations;
    if (!topic)
        return AW_OK;
    if (read_topic(topics, aw_str_of(topic), &topics->sidecar.continuations, err) != AW_OK)
        return aw_fail(err, AW_INVALID, "--dapr-continuations \"%s\": %s", topic, err->message);
    topics->broker = (akis_broker){options->continuation_grace_ms, publish};
    return AW_OK;
}

static int read_token(akis_sidecar *sidecar, const akis_options *options, aw_error *err)
{
    if (!options->dapr)
        return akis_has_topics(sidecar)
                   ? aw_fail(err, AW_INVALID, "topics need --dapr, with the sidecar's address")
                   : AW_OK;
    sidecar->token = aw_str_trim(aw_str_of(getenv("APP_API_TOKEN")));
    if (sidecar->token.size)
        akis_hide_secret(sidecar->token);
    else if (akis_has_topics(sidecar) && (options->trust_gateway || akis_takes_tokens(options)))
        return aw_fail(err, AW_INVALID,
                       "anyone could pose as the sidecar that delivers the topics; give it and "
                       "this server the same APP_API_TOKEN");
    return AW_OK;
}

int akis_topics_load(const akis_options *options, const akis_connections *connections,
                     akis_topics *topics, aw_error *err)
{
    topics->connections = connections;
    int rc = subscribe_all(topics, &options->subscriptions, false, err)
                 ?: subscribe_all(topics, &options->raw_subscriptions, true, err);
    return rc ?: offer_broker(topics, options, err) ?: read_token(&topics->sidecar, options, err);
}

void akis_topics_free(akis_topics *topics)
{
    free(topics->sidecar.subscriptions);
    aw_arena_free(&topics->arena);
}

static bool takes_event(void *arg, const akis_workflow *workflow)
{
    const char *transition = ((const akis_subscription *)arg)->transition;
    return transition ? akis_first_event_transition(workflow, transition) != nullptr
                      : workflow->event != nullptr;
}

void akis_topics_review(const akis_topics *topics, akis_catalog *catalog)
{
    for (size_t i = 0; i < topics->sidecar.subscription_count; i++) {
        akis_subscription *s = &topics->sidecar.subscriptions[i];
        if (!akis_catalog_any_version(catalog, s->domain, s->flow, takes_event, s))
            akis_log("warning",
                     "no definition of %s/%s has an event for %s, so the messages of the topic %s "
                     "are left to their broker",
                     s->domain, s->flow, s->transition ?: "its start", s->topic.name);
    }
}
