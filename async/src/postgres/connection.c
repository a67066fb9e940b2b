#include "connection.h"

#include <aw/errand.h>

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

/* Even libpq's non-blocking way to connect resolves names, reads files and hashes the password on
 * the caller's thread, so all of it is left to an errand. */
typedef struct {
    aw_link link;
    aw_errand *errand;
    char *url;
    PGconn *handle;
} attempt;

/* A password with a bare @ or / is cut there, and its pieces pass for a host or a port, which
 * messages do name. */
static bool is_ambiguous(const char *url)
{
    if (strncmp(url, "postgres://", 11) != 0 && strncmp(url, "postgresql://", 13) != 0)
        return false;
    const char *authority = strstr(url, "//") + 2, *last_at = strrchr(authority, '@');
    return last_at && last_at != authority + strcspn(authority, "@/?");
}

int aw__pg_server_new(const char *url, aw_db_options options, aw__pg_server **server, aw_error *err)
{
    /* libpq's complaint is not passed on, because it quotes the URL. */
    PQconninfoOption *parsed = url ? PQconninfoParse(url, nullptr) : nullptr;
    if (!parsed)
        return aw_fail(err, AW_INVALID,
                       "the URL is not like postgres://user:password@host:port/name?option=value, "
                       "or has an option that libpq does not know");
    PQconninfoFree(parsed);
    if (is_ambiguous(url))
        return aw_fail(err, AW_INVALID,
                       "the URL is ambiguous: within its parts, write @ / ? as %%40 %%2F %%3F");
    *server = aw_alloc(sizeof **server);
    **server = (aw__pg_server){.url = aw_strdup(url), .options = options};
    return AW_OK;
}

void aw__pg_server_free(aw__pg_server *server)
{
    for (aw_link *link; (link = aw_list_shift(&server->unclaimed));)
        aw_errand_free(AW_CONTAINER(link, attempt, link)->errand);
    free(server->url);
    free(server);
}

int aw__pg_fail_lost(const PGconn *handle, int status, aw_error *err)
{
    const char *cause = PQerrorMessage(handle);
    return aw_fail(err, status, "%.*s", (int)strcspn(cause, "\n"), cause);
}

static void connect_work(void *arg)
{
    /* The URL overrides what comes before it here, and not what comes after. */
    attempt *a = arg;
    const char *const keys[] = {"connect_timeout",
                                "keepalives_idle",
                                "keepalives_interval",
                                "keepalives_count",
                                "dbname",
                                "client_encoding",
                                nullptr};
    const char *const values[] = {"10", "10", "5", "4", a->url, "UTF8", nullptr};
    a->handle = PQconnectdbParams(keys, values, true);
}

static void free_attempt(void *arg)
{
    attempt *a = arg;
    PQfinish(a->handle);
    free(a->url);
    free(a);
}

/* Taking over keeps the threads within the pool's limit, and lets callers whose deadlines are each
 * too short to connect get there together. */
static attempt *take_over_or_start(aw__pg_server *server)
{
    for (aw_link *link; (link = aw_list_shift(&server->unclaimed));) {
        attempt *a = AW_CONTAINER(link, attempt, link);
        if (!aw_errand_done(a->errand) || PQconsumeInput(a->handle))
            return a;
        aw_errand_free(a->errand); /* Its failure may be long out of date. */
    }
    attempt *a = aw_alloc(sizeof *a);
    a->url = aw_strdup(server->url);
    aw_errand *errand = aw_errand_start(connect_work, free_attempt, a);
    if (!errand)
        return nullptr;
    a->errand = errand;
    return a;
}

void aw__pg_flush(aw__pg_conn *conn)
{
    int unsent = conn->lost ? -1 : PQflush(conn->handle);
    conn->lost = unsent < 0;
    aw_poll_want(conn->poll, conn->lost ? 0 : AW_READABLE | (unsent ? AW_WRITABLE : 0));
}

void aw__pg_pass_on_notifications(aw__pg_conn *conn)
{
    aw_db_observer *observer = conn->server->options.observer;
    for (PGnotify *next; (next = PQnotifies(conn->handle)); PQfreemem(next)) {
        if (observer)
            observer->notified(observer, next->relname, aw_str_of(next->extra));
    }
}

static void report_disconnection(const aw__pg_conn *conn)
{
    aw_db_observer *observer = conn->server->options.observer;
    if (observer)
        observer->disconnected(observer);
}

/* An idle connection is watched too, so that its loss is known before it is next needed. */
static void on_ready(int events, void *arg)
{
    aw__pg_conn *conn = arg;
    if (!PQconsumeInput(conn->handle) || events == AW_BROKEN)
        conn->lost = true;
    aw__pg_flush(conn);
    aw__pg_pass_on_notifications(conn);
    if (conn->lost)
        report_disconnection(conn);
    aw_cond_signal(&conn->news);
}

void aw__pg_sever(aw__pg_server *server)
{
    AW_LIST_EACH(link, &server->connections) {
        aw__pg_conn *conn = AW_CONTAINER(link, aw__pg_conn, link);
        shutdown(conn->fd, SHUT_RDWR);
        on_ready(AW_BROKEN, conn);
    }
}

/* libpq would print it. */
static void ignore_notice(void *, const char *)
{
}

static int put_on_loop(aw__pg_server *server, PGconn *handle, aw__pg_conn **conn, aw_error *err)
{
    aw__pg_conn *made = aw_alloc(sizeof *made);
    *made = (aw__pg_conn){server, handle, .fd = fcntl(PQsocket(handle), F_DUPFD_CLOEXEC, 0),
                          .news = {.what = "an answer from PostgreSQL", .outside = true}};
    aw_list_append(&server->connections, &made->link);
    made->poll = made->fd < 0 ? nullptr : aw_poll_new(made->fd, on_ready, made);
    if (!made->poll || PQsetnonblocking(handle, true) != 0 || !PQenterPipelineMode(handle)) {
        aw__pg_disconnect(made);
        return aw_fail(err, AW_FULL, "there is no descriptor for a connection");
    }
    PQsetNoticeProcessor(handle, ignore_notice, nullptr);
    aw__pg_flush(made);
    *conn = made;
    return AW_OK;
}

int aw__pg_connect(aw__pg_server *server, aw__pg_conn **conn, aw_error *err)
{
    attempt *a = take_over_or_start(server);
    if (!a)
        return aw_fail(err, AW_FULL, "there is no thread or descriptor to connect with");
    int rc = aw_errand_wait(a->errand);
    if (rc != AW_OK) {
        aw_list_append(&server->unclaimed, &a->link);
        return aw_fail(err, rc, "%s while connecting to PostgreSQL", aw_status_text(rc));
    }
    if (PQstatus(a->handle) == CONNECTION_OK) {
        rc = put_on_loop(server, a->handle, conn, err);
        a->handle = nullptr;
    } else {
        rc = aw__pg_fail_lost(a->handle, AW_NETWORK, err);
    }
    aw_errand_free(a->errand);
    return rc;
}

void aw__pg_disconnect(aw__pg_conn *conn)
{
    aw_list_remove(&conn->server->connections, &conn->link);
    report_disconnection(conn);
    aw_poll_free(conn->poll);
    if (conn->fd >= 0)
        close(conn->fd);
    PQfinish(conn->handle);
    free(conn);
}

typedef struct {
    PGcancel *key;
    bool delivered;
} cancel_request;

/* It returns when the server hangs up, which it does after signalling the connection's process. */
static void cancel_work(void *arg)
{
    cancel_request *request = arg;
    char cause[256];
    request->delivered = PQcancel(request->key, cause, sizeof cause);
}

static void free_cancel_request(void *arg)
{
    PQfreeCancel(((cancel_request *)arg)->key);
    free(arg);
}

int aw__pg_cancel(aw__pg_conn *conn)
{
    cancel_request *request = aw_alloc(sizeof *request);
    request->key = PQgetCancel(conn->handle);
    aw_errand *errand = aw_errand_start(cancel_work, free_cancel_request, request);
    int rc = errand ? aw_errand_wait(errand) : AW_FULL;
    if (rc == AW_OK && !request->delivered)
        rc = AW_NETWORK;
    aw_errand_free(errand);
    return rc;
}
