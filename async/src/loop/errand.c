#include <aw/errand.h>
#include <aw/poll.h>

#include <openssl/crypto.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* The thread rings through a descriptor, because the loop may be gone by then. */
struct aw_errand {
    void (*work)(void *arg);
    void (*release)(void *arg);
    void (*on_done)(void *arg);
    void *arg;
    int bell;
    atomic_int owners;
    atomic_bool done;
    aw_poll *poll;
    aw_cond rung;
    size_t waiting; /* Woken or not. */
};

/* Nobody joins an errand's thread, so it may be inside OpenSSL when the program exits. */
[[gnu::constructor]] static void keep_openssl_at_exit()
{
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
}

static void disown(aw_errand *errand)
{
    if (--errand->owners > 0)
        return;
    if (errand->release)
        errand->release(errand->arg);
    if (errand->bell >= 0)
        close(errand->bell);
    free(errand);
}

static void *run(void *arg)
{
    aw_errand *errand = arg;
    errand->work(errand->arg);
    OPENSSL_thread_stop(); /* Now, since the program may exit before the thread does. */
    errand->done = true;
    eventfd_write(errand->bell, 1);
    disown(errand);
    return nullptr;
}

static void on_bell(int, void *arg)
{
    aw_errand *errand = arg;
    aw_poll_want(errand->poll, 0);
    aw_cond_broadcast(&errand->rung);
    if (errand->done && errand->on_done) /* Reading `done` makes the thread's writes visible. */
        errand->on_done(errand->arg);
}

aw_errand *aw_errand_start(void (*work)(void *arg), void (*release)(void *arg), void *arg)
{
    aw_errand *errand = aw_alloc(sizeof *errand);
    *errand = (aw_errand){work, release, .arg = arg, .owners = 2};
    errand->rung = (aw_cond){.what = "an errand", .outside = true};
    errand->bell = eventfd(0, EFD_CLOEXEC);
    errand->poll = errand->bell < 0 ? nullptr : aw_poll_new(errand->bell, on_bell, errand);
    pthread_t thread;
    if (!errand->poll || pthread_create(&thread, nullptr, run, errand) != 0) {
        errand->owners = 1;
        aw_errand_free(errand);
        return nullptr;
    }
    pthread_detach(thread);
    aw_poll_want(errand->poll, AW_READABLE);
    return errand;
}

bool aw_errand_done(const aw_errand *errand)
{
    return errand->done;
}

int aw_errand_wait(aw_errand *errand)
{
    int rc = AW_OK;
    errand->waiting++;
    while (rc == AW_OK && !errand->done)
        rc = aw_cond_wait(&errand->rung, AW_FOREVER);
    errand->waiting--;
    return rc;
}

void aw_errand_on_done(aw_errand *errand, void (*fn)(void *arg))
{
    errand->on_done = fn;
}

void aw_errand_free(aw_errand *errand)
{
    if (!errand)
        return;
    if (errand->waiting)
        aw_panic("an errand was freed while a task was waiting for it");
    aw_poll_free(errand->poll);
    disown(errand);
}
