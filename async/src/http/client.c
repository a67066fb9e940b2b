/* For each transfer libcurl walks through every connection of its cache, which is ruinous with
 * thousands. So each line has a cache of its own, and we keep the idle lines by origin. */
#include "client.h"
#include "site.h"

#include <sys/un.h>
#include <unistd.h>

/* Under the 5 s after which many servers close an idle connection, so that we seldom send a request
 * down one that is being closed. */
enum { IDLE_MS = 4000 };

typedef struct {
    aw_client *client;
    aw_site site;
    aw_semaphore slots;
    aw_list idle; /* The warmest is last. */
    size_t users; /* Requests that have a line or wait for one. */
} origin;

typedef struct {
    aw_line line;
    origin *origin;
    CURLSH *caches;
    struct curl_slist *addresses;
    bool insecure;
    char *url; /* Of its last request. */
    CURLU *parsed_url;

    /* While it is idle: */
    aw_link link;
    curl_socket_t socket;
    aw_timer expiry;
    aw_job disturbed;
} pooled_line;

static origin *find_origin(aw_client *client, const char *url)
{
    origin *found = aw_map_get(&client->origins, aw__site_prefix(url));
    aw_site site;
    if (found || !aw__site_parse(url, &site))
        return found;
    found = aw_map_get(&client->origins, aw_str_of(site.origin));
    if (found)
        return found;
    found = aw_alloc(sizeof *found);
    found->client = client;
    found->site = site;
    found->slots = (aw_semaphore){client->max_per_origin, {.what = "a connection to a host"}};
    aw_map_put(&client->origins, aw_str_of(found->site.origin), found);
    return found;
}

static void forget_if_unused(origin *home)
{
    if (home->users || home->idle.first)
        return;
    aw_map_remove(&home->client->origins, aw_str_of(home->site.origin));
    free(home);
}

static void close_line(pooled_line *pooled)
{
    curl_easy_cleanup(pooled->line.easy);
    curl_share_cleanup(pooled->caches);
    curl_slist_free_all(pooled->addresses);
    curl_url_cleanup(pooled->parsed_url);
    free(pooled->url);
    free(pooled);
}

static pooled_line *end_idling(aw_link *link)
{
    pooled_line *pooled = AW_CONTAINER(link, pooled_line, link);
    aw_list_remove(&pooled->origin->idle, link);
    aw_timer_stop(&pooled->expiry);
    aw__multi_watch_idle(pooled->line.multi, pooled->socket, nullptr);
    return pooled;
}

static void retire(pooled_line *pooled)
{
    origin *home = pooled->origin;
    close_line(end_idling(&pooled->link));
    forget_if_unused(home);
}

static void on_expiry(aw_timer *timer)
{
    retire(AW_CONTAINER(timer, pooled_line, expiry));
}

static void on_disturbed(aw_job *job)
{
    retire(AW_CONTAINER(job, pooled_line, disturbed));
}

static void set_pem(CURL *easy, CURLoption option, char *pem)
{
    if (pem)
        curl_easy_setopt(easy, option, &((struct curl_blob){pem, strlen(pem), CURL_BLOB_NOCOPY}));
}

static void choose_trust(CURL *easy, const aw_client *client, bool insecure)
{
    const char *ca_file = client->ca_file;
    set_pem(easy, CURLOPT_CAINFO_BLOB, client->ca);
    set_pem(easy, CURLOPT_PROXY_CAINFO_BLOB, client->ca);
    set_pem(easy, CURLOPT_SSLCERT_BLOB, client->certificate);
    set_pem(easy, CURLOPT_SSLKEY_BLOB, client->key);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, insecure ? 0L : 1L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, insecure ? 0L : 2L);
    if (ca_file) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, ca_file);
        curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, ca_file);
    }
    /* With a folder of certificates beside the bundle, libcurl does not cache the bundle, and
     * parses it on the loop for every new connection. */
    char *bundle = nullptr;
    if (ca_file || client->ca ||
        (curl_easy_getinfo(easy, CURLINFO_CAINFO, &bundle) == CURLE_OK && bundle)) {
        curl_easy_setopt(easy, CURLOPT_CAPATH, nullptr);
        curl_easy_setopt(easy, CURLOPT_PROXY_CAPATH, nullptr);
    }
}

/* libcurl parses the bundle as its first handshake begins, for some 30 ms. So one is begun with a
 * local socket of our own, whose name the kernel chooses, and is then given up. */
static void load_authorities(CURLM *handle, const void *client)
{
    struct sockaddr_un own = {.sun_family = AF_UNIX};
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), running;
    CURL *easy = curl_easy_init();
    if (listener >= 0 && bind(listener, (struct sockaddr *)&own, sizeof own.sun_family) == 0 &&
        getsockname(listener, (struct sockaddr *)&own, &(socklen_t){sizeof own}) == 0 &&
        listen(listener, 1) == 0 &&
        curl_easy_setopt(easy, CURLOPT_ABSTRACT_UNIX_SOCKET, own.sun_path + 1) == CURLE_OK) {
        curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
        curl_easy_setopt(easy, CURLOPT_URL, "https://nobody.invalid/");
        curl_easy_setopt(easy, CURLOPT_PROXY, "");
        choose_trust(easy, client, false);
        curl_multi_add_handle(handle, easy);
        curl_multi_perform(handle, &running);
        curl_multi_remove_handle(handle, easy);
    }
    curl_easy_cleanup(easy);
    if (listener >= 0)
        close(listener);
}

static aw_multi *open_multi(const origin *home, bool insecure)
{
    const aw_client *client = home->client;
    bool verifies = home->site.secure && !insecure && !client->ca;
    aw_multi *multi = verifies ? client->verifying : client->multi;
    aw__multi_open(multi, verifies ? load_authorities : nullptr, client);
    return multi;
}

/* Tells libcurl whom to connect to, so that it neither reads the environment nor looks up names. */
static int choose_route(pooled_line *pooled, aw_error *err)
{
    aw_client *client = pooled->origin->client;
    CURL *easy = pooled->line.easy;
    aw_site next = pooled->origin->site;
    const char *proxy = client->proxy ?: aw__site_proxy(&next);
    curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    curl_easy_setopt(easy, CURLOPT_PROXY, proxy);
    if (*proxy) {
        char *url = aw_format("%s%s", strstr(proxy, "://") ? "" : "http://", proxy);
        bool valid = aw__site_parse(url, &next);
        free(url);
        if (!valid)
            return aw_fail(err, AW_INVALID, "the proxy is not a valid http or https URL");
        curl_easy_setopt(easy, CURLOPT_PROXYPORT, (long)next.port);
        curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    }
    pooled->line.opens_tls = pooled->origin->site.secure || next.secure;
    if (!aw__site_needs_lookup(&next))
        return AW_OK;

    const char *addresses;
    int rc = aw__resolve(&client->resolver, next.host, &addresses, err);
    if (rc != AW_OK)
        return rc;
    char *entry = aw_format("*:%d:%s", next.port, addresses);
    pooled->addresses = curl_slist_append(nullptr, entry);
    free(entry);
    curl_easy_setopt(easy, CURLOPT_RESOLVE, pooled->addresses);
    return AW_OK;
}

static int open_line(origin *home, bool insecure, aw_line **line, aw_error *err)
{
    pooled_line *pooled = aw_alloc(sizeof *pooled);
    pooled->line.multi = open_multi(home, insecure);
    pooled->origin = home;
    pooled->insecure = insecure;
    pooled->disturbed.run = on_disturbed;
    pooled->caches = curl_share_init();
    if (curl_share_setopt(pooled->caches, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT) != CURLSHE_OK ||
        curl_share_setopt(pooled->caches, CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION) !=
            CURLSHE_OK ||
        curl_share_setopt(pooled->caches, CURLSHOPT_SHARE, CURL_LOCK_DATA_DNS) != CURLSHE_OK)
        aw_panic("out of memory");

    CURL *easy = pooled->line.easy = aw__multi_easy(pooled->line.multi);
    curl_easy_setopt(easy, CURLOPT_SHARE, pooled->caches);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, pooled->line.detail);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "");
    choose_trust(easy, home->client, insecure);
    int rc = choose_route(pooled, err);
    if (rc == AW_OK)
        *line = &pooled->line;
    else
        close_line(pooled);
    return rc;
}

static int reuse_or_open(origin *home, const aw_fetch_request *request, aw_line **line,
                         aw_error *err)
{
    pooled_line *warmest = home->idle.last ? end_idling(home->idle.last) : nullptr;
    if (warmest && warmest->insecure == request->insecure && !request->once) {
        *line = &warmest->line;
        return AW_OK;
    }
    if (warmest)
        close_line(warmest);
    return open_line(home, request->insecure, line, err);
}

/* HTTP takes only ASCII, and libcurl would send a query as it is. A host is left to it. */
static aw_buf in_ascii(const char *url)
{
    aw_buf encoded = {};
    aw_buf_add(&encoded, aw__site_prefix(url));
    for (const char *c = url + encoded.size; *c; c++) {
        if (*c & 0x80)
            aw_buf_printf(&encoded, "%%%02X", (unsigned char)*c);
        else
            aw_buf_add_char(&encoded, *c);
    }
    return encoded;
}

/* Parsing is a seventh of libcurl's work for a small request, and URLs tend to repeat. */
static void set_url(pooled_line *pooled, const char *url)
{
    if (pooled->url && strcmp(pooled->url, url) == 0)
        return;
    free(pooled->url);
    pooled->url = aw_strdup(url);
    curl_url_cleanup(pooled->parsed_url);
    pooled->parsed_url = curl_url();
    aw_buf ascii = in_ascii(url);
    bool valid = curl_url_set(pooled->parsed_url, CURLUPART_URL, ascii.data, 0) == CURLUE_OK;
    curl_easy_setopt(pooled->line.easy, CURLOPT_CURLU, valid ? pooled->parsed_url : nullptr);
    curl_easy_setopt(pooled->line.easy, CURLOPT_URL, ascii.data);
    aw_buf_free(&ascii);
}

static void leave(origin *home)
{
    home->users--;
    forget_if_unused(home);
}

int aw__line_take(aw_client *client, const aw_fetch_request *request, aw_line **line, aw_error *err)
{
    origin *home = find_origin(client, request->url);
    if (!home)
        return aw_fail(err, AW_INVALID, "the URL is not a valid http or https URL");
    home->users++;
    int rc = aw_semaphore_acquire(&home->slots);
    if (rc != AW_OK)
        aw_error_set(err, rc, "%s before a connection was free", aw_status_text(rc));
    else if ((rc = reuse_or_open(home, request, line, err)) != AW_OK)
        aw_semaphore_release(&home->slots);
    if (rc == AW_OK)
        set_url(AW_CONTAINER(*line, pooled_line, line), request->url);
    else
        leave(home);
    return rc;
}

void aw__line_return(aw_line *line, curl_socket_t kept)
{
    pooled_line *pooled = AW_CONTAINER(line, pooled_line, line);
    origin *home = pooled->origin;
    if (kept == CURL_SOCKET_BAD) {
        close_line(pooled);
    } else {
        line->opens_tls = false;
        pooled->socket = kept;
        aw_list_append(&home->idle, &pooled->link);
        aw_timer_start(&pooled->expiry, IDLE_MS, on_expiry);
        aw__multi_watch_idle(line->multi, kept, &pooled->disturbed);
    }
    aw_semaphore_release(&home->slots);
    leave(home);
}

aw_client *aw_client_new(const aw_client_options *options)
{
    aw_client_options given = options ? *options : (aw_client_options){};
    aw_client *client = aw_alloc(sizeof *client);
    client->owns_multi = !given.sibling;
    client->multi = given.sibling ? given.sibling->multi : aw__multi_new();
    client->verifying = given.sibling ? given.sibling->verifying : aw__multi_new();
    client->quiet.what = "a client's fetches to end";
    client->ca_file = aw_strdup(given.ca_file);
    client->ca = aw_strdup(given.ca);
    client->certificate = aw_strdup(given.certificate);
    client->key = aw_strdup(given.key);
    client->proxy = aw_strdup(given.proxy);
    client->max_per_origin = given.max_connections_per_host ?: SIZE_MAX;
    return client;
}

void aw_client_free(aw_client *client)
{
    if (!client)
        return;
    while (client->fetches)
        aw_cond_wait_shielded(&client->quiet);
    size_t cursor = 0;
    for (origin *home; (home = aw_map_next(&client->origins, &cursor));) {
        AW_LIST_EACH(link, &home->idle) {
            close_line(end_idling(link));
        }
        free(home);
    }
    aw_map_free(&client->origins);
    aw__resolver_close(&client->resolver);
    if (client->owns_multi) {
        aw__multi_free(client->verifying);
        aw__multi_free(client->multi);
    }
    free(client->ca);
    free(client->certificate);
    free(client->key);
    free(client->ca_file);
    free(client->proxy);
    free(client);
}
