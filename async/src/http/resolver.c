/* getaddrinfo cannot be interrupted, so its thread is detached and may outlive the loop. That rules
 * out aw_offload, which waits for running work. libcurl's own resolver would start a thread for
 * every request, without a limit. */
#include "resolver.h"

#include <aw/poll.h>

#include <errno.h>
#include <netdb.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { MAX_THREADS = 32, FRESH_MS = 30000 };

typedef struct {
    aw_resolver *resolver;
    aw_poll *poll; /* NULL once the answer is in. */
    aw_timer expiry;

    atomic_int owners; /* The loop and the thread. */
    int doorbell;
    char *name;
    _Atomic(const char *) failure; /* Stored last by the thread, which publishes `addresses`. */
    aw_buf addresses;
} lookup;

static void disown(lookup *l)
{
    if (atomic_fetch_sub(&l->owners, 1) > 1)
        return;
    if (l->doorbell >= 0)
        close(l->doorbell);
    aw_buf_free(&l->addresses);
    free(l->name);
    free(l);
}

static void *look_up(void *arg)
{
    lookup *l = arg;
    struct addrinfo *found = NULL;
    int rc = getaddrinfo(l->name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    for (const struct addrinfo *at = found; at; at = at->ai_next) {
        char text[INET6_ADDRSTRLEN];
        int bad =
            getnameinfo(at->ai_addr, at->ai_addrlen, text, sizeof text, NULL, 0, NI_NUMERICHOST);
        if (!bad && !strchr(text, '%')) /* libcurl takes no zone here. */
            aw_buf_printf(&l->addresses, at->ai_family == AF_INET6 ? "%s[%s]" : "%s%s",
                          l->addresses.size ? "," : "", text);
    }
    if (found)
        freeaddrinfo(found);
    l->failure = l->addresses.size ? NULL : gai_strerror(rc ?: EAI_NONAME);
    eventfd_write(l->doorbell, 1);
    disown(l);
    return NULL;
}

static void abandon(lookup *l)
{
    aw_poll_free(l->poll);
    aw_timer_stop(&l->expiry);
    disown(l);
}

static void expire(aw_timer *timer)
{
    lookup *l = AW_CONTAINER(timer, lookup, expiry);
    aw_map_remove(&l->resolver->lookups, aw_str_of(l->name));
    abandon(l);
}

static void on_answer(int events, void *arg)
{
    (void)events;
    lookup *l = arg;
    if (eventfd_read(l->doorbell, &(eventfd_t){0}) != 0)
        return;
    aw_poll_free(l->poll);
    l->poll = NULL;
    /* A failure stays only until those who waited for it have seen it. */
    aw_timer_start(&l->expiry, l->failure ? 0 : FRESH_MS, expire);
    close(l->doorbell);
    l->doorbell = -1;
    l->resolver->running--;
    aw_cond_broadcast(&l->resolver->changed);
}

static int begin(aw_resolver *resolver, const char *name, aw_error *err)
{
    lookup *l = aw_alloc(sizeof *l);
    l->resolver = resolver;
    l->name = aw_strdup(name);
    l->owners = 2;
    l->doorbell = eventfd(0, EFD_CLOEXEC);
    l->poll = l->doorbell >= 0 ? aw_poll_new(l->doorbell, on_answer, l) : NULL;
    pthread_t thread;
    int error = l->poll ? pthread_create(&thread, NULL, look_up, l) : errno ?: EMFILE;
    if (error) {
        l->owners = 1;
        abandon(l);
        return aw_fail(err, AW_NETWORK, "cannot look up %s: %s", name, strerror(error));
    }
    pthread_detach(thread);
    aw_poll_want(l->poll, AW_READABLE);
    aw_map_put(&resolver->lookups, aw_str_of(l->name), l);
    resolver->running++;
    return AW_OK;
}

int aw__resolve(aw_resolver *resolver, const char *name, const char **addresses, aw_error *err)
{
    resolver->changed.what = "a host's address";
    resolver->changed.outside = true;
    const lookup *l;
    while (!(l = aw_map_get(&resolver->lookups, aw_str_of(name))) || l->poll) {
        int rc = !l && resolver->running < MAX_THREADS ? begin(resolver, name, err) : AW_OK;
        if (rc != AW_OK)
            return rc;
        rc = aw_cond_wait(&resolver->changed, AW_FOREVER);
        if (rc != AW_OK)
            return aw_fail(err, rc, "%s while looking up %s", aw_status_text(rc), name);
    }
    if (l->failure)
        return aw_fail(err, AW_NETWORK, "cannot look up %s: %s", name, l->failure);
    *addresses = l->addresses.data;
    return AW_OK;
}

void aw__resolver_close(aw_resolver *resolver)
{
    size_t cursor = 0;
    for (lookup *l; (l = aw_map_next(&resolver->lookups, &cursor));)
        abandon(l);
    aw_map_free(&resolver->lookups);
}
