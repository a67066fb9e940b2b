/* libcurl's own resolver would start a thread for every request, without a limit. */
#include "resolver.h"

#include <aw/errand.h>

#include <netdb.h>

enum { MAX_THREADS = 32, FRESH_MS = 30000 };

typedef struct {
    aw_resolver *resolver;
    char *name;
    aw_errand *errand; /* null once the answer is in. */
    const char *failure;
    char *addresses;
    aw_timer expiry;
} lookup;

/* The errand's, since it may outlive the lookup. */
typedef struct {
    lookup *asker;
    char *name;
    const char *failure;
    aw_buf addresses;
} question;

static void free_question(void *arg)
{
    question *q = arg;
    aw_buf_free(&q->addresses);
    free(q->name);
    free(q);
}

static void look_up(void *arg)
{
    question *q = arg;
    struct addrinfo *found = nullptr;
    int rc = getaddrinfo(q->name, nullptr, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    for (const struct addrinfo *at = found; at; at = at->ai_next) {
        char text[INET6_ADDRSTRLEN];
        int bad =
            getnameinfo(at->ai_addr, at->ai_addrlen, text, sizeof text, nullptr, 0, NI_NUMERICHOST);
        if (!bad && !strchr(text, '%')) /* libcurl takes no zone here. */
            aw_buf_printf(&q->addresses, at->ai_family == AF_INET6 ? "%s[%s]" : "%s%s",
                          q->addresses.size ? "," : "", text);
    }
    if (found)
        freeaddrinfo(found);
    q->failure = q->addresses.size ? nullptr : gai_strerror(rc ?: EAI_NONAME);
}

static void abandon(lookup *l)
{
    aw_timer_stop(&l->expiry);
    aw_errand_free(l->errand);
    free(l->addresses);
    free(l->name);
    free(l);
}

static void expire(aw_timer *timer)
{
    lookup *l = AW_CONTAINER(timer, lookup, expiry);
    aw_map_remove(&l->resolver->lookups, aw_str_of(l->name));
    abandon(l);
}

static void on_answer(void *arg)
{
    const question *q = arg;
    lookup *l = q->asker;
    l->failure = q->failure;
    l->addresses = aw_strdup(q->addresses.data);
    aw_errand_free(l->errand);
    l->errand = nullptr;
    /* A failure stays only until those who waited for it have seen it. */
    aw_timer_start(&l->expiry, l->failure ? 0 : FRESH_MS, expire);
    l->resolver->running--;
    aw_cond_broadcast(&l->resolver->changed);
}

static int begin(aw_resolver *resolver, const char *name, aw_error *err)
{
    lookup *l = aw_alloc(sizeof *l);
    *l = (lookup){resolver, .name = aw_strdup(name)};
    question *q = aw_alloc(sizeof *q);
    *q = (question){l, .name = aw_strdup(name)};
    l->errand = aw_errand_start(look_up, free_question, q);
    if (!l->errand) {
        abandon(l);
        return aw_fail(err, AW_NETWORK, "cannot look up %s: no thread or descriptor is left", name);
    }
    aw_errand_on_done(l->errand, on_answer);
    aw_map_put(&resolver->lookups, aw_str_of(l->name), l);
    resolver->running++;
    return AW_OK;
}

int aw__resolve(aw_resolver *resolver, const char *name, const char **addresses, aw_error *err)
{
    resolver->changed.what = "a host's address";
    resolver->changed.outside = true;
    const lookup *l;
    while (!(l = aw_map_get(&resolver->lookups, aw_str_of(name))) || l->errand) {
        int rc = !l && resolver->running < MAX_THREADS ? begin(resolver, name, err) : AW_OK;
        if (rc != AW_OK)
            return rc;
        rc = aw_cond_wait(&resolver->changed, AW_FOREVER);
        if (rc != AW_OK)
            return aw_fail(err, rc, "%s while looking up %s", aw_status_text(rc), name);
    }
    if (l->failure)
        return aw_fail(err, AW_NETWORK, "cannot look up %s: %s", name, l->failure);
    *addresses = l->addresses;
    return AW_OK;
}

void aw__resolver_close(aw_resolver *resolver)
{
    size_t cursor = 0;
    for (lookup *l; (l = aw_map_next(&resolver->lookups, &cursor));)
        abandon(l);
    aw_map_free(&resolver->lookups);
}
