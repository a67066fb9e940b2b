#include "api/waiter.h"

#include "base/text.h"

enum { MAX_WAIT_SECONDS = 3600, POLLS_IN_A_TURN = 128 };

int64_t akis_preferred_wait_ms(const akis_exchange *x, int64_t otherwise_ms)
{
    aw_str rest = aw_str_of(akis_header(x, "prefer")), preference, value, name;
    while (aw_str_next(&rest, ',', &preference)) {
        aw_str_next(&preference, ';', &value);
        aw_str_next(&value, '=', &name);
        int64_t seconds;
        if (aw_str_is(aw_str_trim(name), "wait") && aw_str_to_int(akis_unquote(value), &seconds))
            return (seconds < MAX_WAIT_SECONDS ? seconds : MAX_WAIT_SECONDS) * 1000;
    }
    return otherwise_ms;
}

void akis_waiter_free(akis_waiter *waiter)
{
    akis_watch_stop(waiter->api->engine, &waiter->watch);
    aw_timer_stop(&waiter->timer);
    aw_list_remove(&waiter->api->waiters, &waiter->link);
    if (!waiter->api->waiters.first) { /* The API may be about to close. */
        aw_timer_stop(&waiter->api->polls.next_turn);
        waiter->api->polls.stirred = 0;
    }
    akis_instance_unref(waiter->unseen);
    free(waiter);
}

/* A caller who waits for a result is given the time that running calls get to end. */
static bool must_answer(const akis_waiter *waiter)
{
    const akis_api *api = waiter->api;
    return waiter->over || waiter->hung_up ||
           (waiter->watch.rest_only ? api->closing : api->stopping);
}

static void end_window(aw_timer *timer);

static int look(void *arg)
{
    akis_waiter *waiter = arg;
    while (waiter->unseen || must_answer(waiter)) {
        akis_instance *instance = waiter->unseen;
        waiter->unseen = nullptr;
        bool answered = waiter->answer(waiter, instance, must_answer(waiter));
        akis_instance_unref(instance);
        if (answered) {
            akis_waiter_free(waiter);
            return AW_OK;
        }
    }
    if (!waiter->timed) {
        int64_t left_ms = waiter->x->expires_ms ? waiter->x->expires_ms - aw_wall_ms() : AW_FOREVER;
        aw_timer_start(&waiter->timer, left_ms < waiter->window_ms ? left_ms : waiter->window_ms,
                       end_window);
    }
    akis_doc_replace(&waiter->x->origin, nullptr); /* It is soon made again, and polls are many. */
    waiter->timed = true;
    waiter->looking = false;
    return AW_OK;
}

static void begin_looking(akis_waiter *waiter)
{
    if (aw_spawn(waiter->api->scope, "waiter", look, waiter) != AW_OK) {
        akis_send_overloaded(waiter->x);
        akis_waiter_free(waiter);
    }
}

static void begin_turn(aw_timer *timer);

/* One commit can wake thousands of polls, and others must not wait for all their answers. */
static bool take_turn(akis_api *api)
{
    if (api->polls.stirred == POLLS_IN_A_TURN)
        return false;
    if (api->polls.stirred++ == 0)
        aw_timer_start(&api->polls.next_turn, 0, begin_turn);
    return true;
}

static void begin_turn(aw_timer *timer)
{
    akis_api *api = AW_CONTAINER(timer, akis_api, polls.next_turn);
    api->polls.stirred = 0;
    while (api->polls.postponed.first && take_turn(api))
        begin_looking(AW_CONTAINER(aw_list_shift(&api->polls.postponed), akis_waiter, postponed));
}

static void stir(akis_waiter *waiter)
{
    if (waiter->looking)
        return;
    waiter->looking = true;
    if (waiter->watch.rest_only || take_turn(waiter->api))
        begin_looking(waiter);
    else
        aw_list_append(&waiter->api->polls.postponed, &waiter->postponed);
}

static void end_window(aw_timer *timer)
{
    akis_waiter *waiter = AW_CONTAINER(timer, akis_waiter, timer);
    waiter->over = true;
    stir(waiter);
}

static void on_hangup(void *arg)
{
    akis_waiter *waiter = arg;
    waiter->hung_up = true;
    stir(waiter);
}

static void on_commit(akis_watch *watch, akis_instance *instance)
{
    akis_waiter *waiter = AW_CONTAINER(watch, akis_waiter, watch);
    /* A call's outcome is the first rest after it, while a poll wants the latest. */
    if (waiter->unseen && watch->rest_only)
        return;
    akis_instance_unref(waiter->unseen);
    waiter->unseen = akis_instance_ref(instance);
    waiter->id = instance->id;
    stir(waiter);
}

akis_waiter *akis_waiter_new(akis_exchange *x, akis_answer_fn *answer, bool rest_only)
{
    akis_waiter *waiter = aw_alloc(sizeof *waiter);
    *waiter = (akis_waiter){
        .watch = {.notify = on_commit, .rest_only = rest_only},
        .x = x,
        .api = x->api,
        .answer = answer,
        .looking = true,
    };
    aw_list_append(&x->api->waiters, &waiter->link);
    return waiter;
}

int akis_waiter_hold(akis_waiter *waiter, int rc)
{
    if (rc != AW_OK) {
        akis_waiter_free(waiter);
        return rc;
    }
    aw_on_hangup(waiter->x->request, on_hangup, waiter);
    return look(waiter);
}

void akis_waiters_stir(akis_api *api)
{
    AW_LIST_EACH(link, &api->waiters) {
        stir(AW_CONTAINER(link, akis_waiter, link));
    }
}
