#include "client.h"
#include "loop/internal.h"

struct aw_client {
    CURLM *multi;
    aw_timer timer;
    aw_list watchers;
    char *ca_file;
};

struct watcher {
    uv_poll_t poll;
    aw_link link;
    aw_client *client;
    curl_socket_t socket;
};

struct transfer {
    CURLcode result;
    aw_cond ended;
};

static void drive(aw_client *client, curl_socket_t socket, int events)
{
    int count;
    curl_multi_socket_action(client->multi, socket, events, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(client->multi, &count));) {
        void *private;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &private);
        struct transfer *transfer = private;
        transfer->result = message->data.result;
        aw_cond_signal(&transfer->ended);
    }
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct watcher *watcher = (struct watcher *)poll;
    int flags = (events & UV_READABLE ? CURL_CSELECT_IN : 0) |
                (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0);
    drive(watcher->client, watcher->socket, status == 0 ? flags : CURL_CSELECT_ERR);
    aw__run_microtasks(aw_loop_current());
}

static void on_timer(aw_timer *timer)
{
    drive(AW_CONTAINER(timer, aw_client, timer), CURL_SOCKET_TIMEOUT, 0);
}

static int set_timer(CURLM *multi, long delay_ms, void *arg)
{
    (void)multi;
    aw_client *client = arg;
    aw_timer_start(&client->timer, delay_ms < 0 ? AW_FOREVER : delay_ms, on_timer);
    return 0;
}

static void free_watcher(uv_handle_t *handle)
{
    free(handle);
}

static void unwatch(struct watcher *watcher)
{
    aw_list_remove(&watcher->client->watchers, &watcher->link);
    uv_close((uv_handle_t *)&watcher->poll, free_watcher);
}

static int watch(CURL *easy, curl_socket_t socket, int what, void *arg, void *assigned)
{
    (void)easy;
    aw_client *client = arg;
    struct watcher *watcher = assigned;
    if (what == CURL_POLL_REMOVE) {
        if (watcher)
            unwatch(watcher);
        return 0;
    }
    if (!watcher) {
        watcher = aw_alloc(sizeof *watcher);
        /* Returning an error would abort every transfer. This one meets its deadline instead. */
        if (uv_poll_init_socket(&aw_loop_current()->uv, &watcher->poll, socket) != 0) {
            free(watcher);
            return 0;
        }
        watcher->client = client;
        watcher->socket = socket;
        aw_list_append(&client->watchers, &watcher->link);
        curl_multi_assign(client->multi, socket, watcher);
    }
    int events = (what & CURL_POLL_IN ? UV_READABLE : 0) | (what & CURL_POLL_OUT ? UV_WRITABLE : 0);
    uv_poll_start(&watcher->poll, events, on_ready);
    return 0;
}

aw_client *aw_client_new(const aw_client_options *options)
{
    aw_client *client = aw_alloc(sizeof *client);
    client->ca_file = aw_strdup(options ? options->ca_file : NULL);
    if (curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK)
        client->multi = curl_multi_init();
    if (!client->multi)
        aw_panic("libcurl could not be initialised");
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, watch);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    /* The default follows the number of transfers, and so closes connections between bursts. */
    curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, 1024L);
    return client;
}

void aw_client_free(aw_client *client)
{
    if (!client)
        return;
    curl_multi_cleanup(client->multi);
    curl_global_cleanup();
    aw_timer_stop(&client->timer);
    AW_LIST_EACH(link, &client->watchers) {
        unwatch(AW_CONTAINER(link, struct watcher, link));
    }
    free(client->ca_file);
    free(client);
}

int aw__client_perform(aw_client *client, CURL *easy, CURLcode *result)
{
    struct transfer transfer = {0};
    curl_easy_setopt(easy, CURLOPT_PRIVATE, &transfer);
    if (client->ca_file)
        curl_easy_setopt(easy, CURLOPT_CAINFO, client->ca_file);
    if (curl_multi_add_handle(client->multi, easy) != CURLM_OK)
        return AW_FULL;

    aw_loop *loop = aw_loop_current();
    loop->outside_work++;
    int rc = aw_cond_wait(&transfer.ended, AW_FOREVER);
    loop->outside_work--;
    curl_multi_remove_handle(client->multi, easy);
    *result = transfer.result;
    return rc;
}
