#include "base/log_writer.h"

#include "base/log.h"

#include <pthread.h>
#include <time.h>
#include <unistd.h>

enum { MAX_BACKLOG_BYTES = 4 << 20 };

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
    bool running;
    aw_buf backlog;
    size_t dropped;
} writer = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

/* Not through stdio, whose lock a stuck writer would hold against exit and aw_panic. */
static void write_out(aw_str text)
{
    for (ssize_t size; text.size && (size = write(STDERR_FILENO, text.data, text.size)) > 0;)
        text = (aw_str){text.data + size, text.size - (size_t)size};
}

static void *write_backlog(void *arg)
{
    pthread_mutex_lock(&writer.lock);
    while (writer.running || writer.backlog.size) {
        if (!writer.backlog.size) {
            pthread_cond_wait(&writer.changed, &writer.lock);
            continue;
        }
        aw_buf lines = writer.backlog;
        size_t dropped = writer.dropped;
        writer.backlog = (aw_buf){};
        writer.dropped = 0;
        pthread_mutex_unlock(&writer.lock);
        if (dropped)
            akis_log("warning", "%zu lines of the log were dropped: stderr is too slow", dropped);
        write_out(aw_buf_str(&lines));
        aw_buf_free(&lines);
        pthread_mutex_lock(&writer.lock);
    }
    pthread_mutex_unlock(&writer.lock);
    return arg;
}

void akis_log_writer_start()
{
    pthread_mutex_lock(&writer.lock);
    writer.running = pthread_create(&writer.thread, nullptr, write_backlog, nullptr) == 0;
    pthread_mutex_unlock(&writer.lock);
}

void akis_log_writer_stop()
{
    pthread_mutex_lock(&writer.lock);
    bool was_running = writer.running;
    writer.running = false;
    pthread_cond_signal(&writer.changed);
    pthread_mutex_unlock(&writer.lock);

    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_sec++;
    if (was_running && pthread_timedjoin_np(writer.thread, nullptr, &end) != 0)
        pthread_detach(writer.thread);
}

void akis_log_write(aw_str line)
{
    pthread_mutex_lock(&writer.lock);
    bool queues = writer.running;
    if (queues && writer.backlog.size < MAX_BACKLOG_BYTES)
        aw_buf_add(&writer.backlog, line);
    else
        writer.dropped += queues;
    pthread_cond_signal(&writer.changed);
    pthread_mutex_unlock(&writer.lock);
    if (!queues)
        write_out(line);
}
