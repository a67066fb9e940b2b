/* libcurl stops watching a socket after each transfer and starts again for the next. We go on
 * watching one that is kept for reuse, which saves those system calls and shows when an idle one
 * dies. Others we must let go: version 7.88 does not tell us when it closes one in mid-connect. */
#include "multi.h"

#include <aw/offload.h>
#include <aw/poll.h>

#include <unistd.h>

/* libcurl starts all new transfers in one call, which for thousands would hold the loop. So would a
 * few dozen TLS handshakes, at about a millisecond each. */
enum { STARTS_AT_ONCE = 64, HANDSHAKES_AT_ONCE = 4 };

/* Once libcurl has had this much of a turn, sockets that are ready wait for the next. */
enum { TURN_NS = 4000000 };

typedef struct {
    aw_semaphore permits;
    size_t unstarted;
} gate;

struct aw_multi {
    CURLM *handle; /* null until it is opened. */
    aw_semaphore opening;
    aw_timer timer;
    gate starts, handshakes;
    struct watcher **watchers; /* By descriptor. */
    size_t watcher_count;

    int64_t spent_ns;
    aw_timer next_turn;
    aw_list postponed; /* Of jobs. */
    aw_job admission;
};

struct watcher {
    aw_multi *multi;
    curl_socket_t socket;
    aw_poll *poll;
    int events;
    bool wanted; /* By libcurl. */
    bool kept;
    aw_job resumption;
    aw_job *disturbed;
};

struct pending {
    CURLcode result;
    aw_cond ended;
};

static void admit_more(gate *g)
{
    for (; g->unstarted; g->unstarted--)
        aw_semaphore_release(&g->permits);
}

/* A job has a `run` only while it is postponed. */
static void postpone(aw_multi *multi, aw_job *job, void (*run)(aw_job *job))
{
    if (!job->run)
        aw_list_append(&multi->postponed, &job->link);
    job->run = run;
}

static void on_next_turn(aw_timer *timer)
{
    aw_multi *multi = AW_CONTAINER(timer, aw_multi, next_turn);
    multi->spent_ns = 0;
    for (aw_link *link; multi->spent_ns <= TURN_NS && (link = aw_list_shift(&multi->postponed));) {
        aw_job *job = AW_CONTAINER(link, aw_job, link);
        void (*run)(aw_job *job) = job->run;
        job->run = nullptr;
        run(job);
    }
}

static void admit_handshakes(aw_job *job)
{
    admit_more(&AW_CONTAINER(job, aw_multi, admission)->handshakes);
}

/* The count starts afresh from half way, so that short turns never add up to a long one. */
static void spend(aw_multi *multi, int64_t time_ns)
{
    multi->spent_ns += time_ns;
    if (multi->spent_ns > TURN_NS / 2 && aw_timer_due_ns(&multi->next_turn) == AW_FOREVER)
        aw_timer_start(&multi->next_turn, 0, on_next_turn);
}

static void drive(aw_multi *multi, curl_socket_t socket, int events)
{
    int count;
    int64_t began_ns = aw_now_ns();
    curl_multi_socket_action(multi->handle, socket, events, &count);
    spend(multi, aw_now_ns() - began_ns);
    admit_more(&multi->starts);
    /* Handshakes that were left waiting for long would all be run by one of libcurl's timers. */
    if (multi->postponed.first && multi->handshakes.unstarted)
        postpone(multi, &multi->admission, admit_handshakes);
    else
        admit_more(&multi->handshakes);
    for (CURLMsg *message; (message = curl_multi_info_read(multi->handle, &count));) {
        void *private;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &private);
        struct pending *pending = private;
        pending->result = message->data.result;
        aw_cond_signal(&pending->ended);
    }
}

static void resume(aw_job *job)
{
    struct watcher *watcher = AW_CONTAINER(job, struct watcher, resumption);
    aw_poll_want(watcher->poll, watcher->events);
    if (watcher->wanted)
        drive(watcher->multi, watcher->socket, 0); /* libcurl looks for itself what is ready now. */
}

static void set_aside(struct watcher *watcher)
{
    aw_poll_want(watcher->poll, 0);
    postpone(watcher->multi, &watcher->resumption, resume);
}

static void on_ready(int events, void *arg)
{
    struct watcher *watcher = arg;
    if (watcher->wanted && watcher->multi->spent_ns > TURN_NS)
        set_aside(watcher);
    else if (watcher->wanted)
        drive(watcher->multi, watcher->socket,
              (events & AW_READABLE ? CURL_CSELECT_IN : 0) |
                  (events & AW_WRITABLE ? CURL_CSELECT_OUT : 0) |
                  (events & AW_BROKEN ? CURL_CSELECT_IN | CURL_CSELECT_ERR : 0));
    else if (watcher->disturbed)
        watcher->disturbed->run(watcher->disturbed);
    else
        aw_poll_want(watcher->poll, 0);
}

static void on_timer(aw_timer *timer)
{
    drive(AW_CONTAINER(timer, aw_multi, timer), CURL_SOCKET_TIMEOUT, 0);
}

static int set_timer(CURLM *, long delay_ms, void *arg)
{
    aw_multi *multi = arg;
    aw_timer_start(&multi->timer, delay_ms < 0 ? AW_FOREVER : delay_ms, on_timer);
    return 0;
}

static struct watcher *watch(aw_multi *multi, curl_socket_t socket, int events)
{
    while (multi->watcher_count <= (size_t)socket)
        (void)AW_PUSH(multi->watchers, multi->watcher_count);
    struct watcher *watcher = multi->watchers[socket];
    if (!watcher) {
        watcher = multi->watchers[socket] = aw_alloc(sizeof *watcher);
        *watcher = (struct watcher){multi, socket, .poll = aw_poll_new(socket, on_ready, watcher)};
        if (!watcher->poll)
            aw_panic("a socket of libcurl's cannot be watched");
    }
    watcher->events = events;
    aw_poll_want(watcher->poll, events);
    return watcher;
}

static void unwatch(aw_multi *multi, size_t socket)
{
    struct watcher *watcher = socket < multi->watcher_count ? multi->watchers[socket] : nullptr;
    if (!watcher)
        return;
    if (watcher->resumption.run)
        aw_list_remove(&multi->postponed, &watcher->resumption.link);
    aw_poll_free(watcher->poll);
    free(watcher);
    multi->watchers[socket] = nullptr;
}

static int on_interest(CURL *, curl_socket_t socket, int what, void *arg, void *)
{
    aw_multi *multi = arg;
    if (what != CURL_POLL_REMOVE) {
        int events =
            (what & CURL_POLL_IN ? AW_READABLE : 0) | (what & CURL_POLL_OUT ? AW_WRITABLE : 0);
        watch(multi, socket, events)->wanted = true;
    } else if ((size_t)socket < multi->watcher_count && multi->watchers[socket]) {
        multi->watchers[socket]->wanted = false;
        if (!multi->watchers[socket]->kept)
            unwatch(multi, (size_t)socket);
    }
    return 0;
}

static int close_socket(void *arg, curl_socket_t socket)
{
    unwatch(arg, (size_t)socket);
    return close(socket);
}

void aw__multi_watch_idle(aw_multi *multi, curl_socket_t socket, aw_job *disturbed)
{
    struct watcher *watcher = watch(multi, socket, AW_READABLE);
    watcher->kept = true;
    watcher->disturbed = disturbed;
}

aw_multi *aw__multi_new()
{
    aw_multi *multi = aw_alloc(sizeof *multi);
    multi->opening = (aw_semaphore){1, {.what = "libcurl to be initialised"}};
    multi->starts.permits = (aw_semaphore){STARTS_AT_ONCE, {.what = "a fetch to start"}};
    multi->handshakes.permits = (aw_semaphore){HANDSHAKES_AT_ONCE, {.what = "a fetch to start"}};
    return multi;
}

typedef struct {
    aw_prepare_fn *prepare;
    const void *arg;
    CURLM *handle;
} opening;

static int make_handle(void *arg, const aw_cancel *)
{
    opening *o = arg;
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || !(o->handle = curl_multi_init()))
        aw_panic("libcurl could not be initialised");
    if (o->prepare)
        o->prepare(o->handle, o->arg);
    return AW_OK;
}

/* On a pool of its own: it reads files, and must not wait for other work. */
static CURLM *await_handle(opening o)
{
    aw_scope *shield = aw_scope_enter_shielded(AW_FOREVER);
    aw_pool *pool = aw_pool_new(1, 0);
    if (aw_offload(pool, make_handle, &o, nullptr) != AW_OK)
        make_handle(&o, nullptr);
    aw_pool_free(pool);
    aw_scope_close(shield);
    return o.handle;
}

void aw__multi_open(aw_multi *multi, aw_prepare_fn *prepare, const void *arg)
{
    if (multi->handle)
        return;
    aw_semaphore_acquire_shielded(&multi->opening);
    if (!multi->handle) {
        multi->handle = await_handle((opening){prepare, .arg = arg});
        curl_multi_setopt(multi->handle, CURLMOPT_SOCKETFUNCTION, on_interest);
        curl_multi_setopt(multi->handle, CURLMOPT_SOCKETDATA, multi);
        curl_multi_setopt(multi->handle, CURLMOPT_TIMERFUNCTION, set_timer);
        curl_multi_setopt(multi->handle, CURLMOPT_TIMERDATA, multi);
    }
    aw_semaphore_release(&multi->opening);
}

void aw__multi_free(aw_multi *multi)
{
    if (multi->handle) {
        curl_multi_cleanup(multi->handle);
        curl_global_cleanup();
    }
    aw_timer_stop(&multi->timer);
    aw_timer_stop(&multi->next_turn);
    for (size_t i = 0; i < multi->watcher_count; i++)
        unwatch(multi, i);
    free(multi->watchers);
    free(multi);
}

/* libcurl's own sockets would be inherited by every program that the process starts. */
static curl_socket_t open_socket(void *, curlsocktype, struct curl_sockaddr *address)
{
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

CURL *aw__multi_easy(aw_multi *multi)
{
    CURL *easy = curl_easy_init();
    if (!easy)
        aw_panic("out of memory");
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, close_socket);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, multi);
    return easy;
}

int aw__multi_perform(aw_multi *multi, CURL *easy, bool opens_tls, aw_transfer *transfer)
{
    gate *g = opens_tls ? &multi->handshakes : &multi->starts;
    int rc = aw_semaphore_acquire(&g->permits);
    if (rc != AW_OK)
        return rc;
    g->unstarted++;
    struct pending pending = {.ended = {.what = "a fetch", .outside = true}};
    curl_easy_setopt(easy, CURLOPT_PRIVATE, &pending);
    if (curl_multi_add_handle(multi->handle, easy) != CURLM_OK)
        aw_panic("libcurl refused a transfer");
    rc = aw_cond_wait(&pending.ended, AW_FOREVER);
    if (rc == AW_OK) {
        *transfer = (aw_transfer){pending.result, CURL_SOCKET_BAD};
        curl_easy_getinfo(easy, CURLINFO_ACTIVESOCKET, &transfer->kept);
    } else {
        admit_more(g); /* If it had not started, no call of libcurl's may be due any more. */
    }
    curl_multi_remove_handle(multi->handle, easy);
    return rc;
}
