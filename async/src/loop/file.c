/* Each operation goes to a thread whole, so that it costs one round trip. */
#include "internal.h"

#include <aw/file.h>

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { THREADS = 16, BLOCK_BYTES = 64 * 1024 };

struct aw_lines {
    char *path;
    int fd;
    size_t max_bytes;
    aw_buf text;
    size_t taken; /* Of `text`. */
    bool begun, ended, reading;
};

/* Its function returns zero, an errno, or one of our statuses. */
typedef struct {
    const char *path;
    int fd, flags;
    aw_buf *into;
    size_t up_to;
    aw_str bytes;
    struct stat facts;
} operation;

static aw_pool *file_pool()
{
    aw_loop *loop = aw__loop();
    if (!loop->file_pool)
        loop->file_pool = aw_pool_new(THREADS, loop->options.max_tasks);
    return loop->file_pool;
}

static int explain(int result, const operation *op, aw_error *err)
{
    if (result == AW_OK)
        return AW_OK;
    if (result == AW_TOO_LARGE)
        return aw_fail(err, result, "the file exceeds the limit of %zu bytes", op->up_to);
    if (result < 0)
        return aw_fail(err, result, "%s",
                       result == AW_INVALID ? "not a regular file" : aw_status_text(result));
    return aw_fail(err, result == ENOENT || result == ENOTDIR ? AW_NOT_FOUND : AW_IO, "%s",
                   strerror(result));
}

static int run(const char *verb, aw_work_fn fn, operation *op, aw_error *err)
{
    int result;
    int rc = explain(aw_offload(file_pool(), fn, op, &result) ?: result, op, err);
    if (rc != AW_OK)
        aw_error_wrap(err, "cannot %s %s", verb, op->path);
    return rc;
}

/* A pipe or a terminal could hold the thread for ever, and no cancel would reach it. */
static int open_regular(void *arg, const aw_cancel *)
{
    operation *op = arg;
    op->fd = open(op->path, op->flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666);
    if (op->fd < 0)
        return errno == EISDIR || errno == ENXIO ? AW_INVALID : errno;
    if (fstat(op->fd, &op->facts) == 0 && S_ISREG(op->facts.st_mode))
        return 0;
    close(op->fd);
    return AW_INVALID;
}

/* Until the end of the file, or until `into` holds more than `up_to`. */
static int read_on(void *arg, const aw_cancel *cancel)
{
    operation *op = arg;
    aw_buf *into = op->into;
    while (into->size <= op->up_to && aw_cancel_status(cancel) == AW_OK) {
        char block[BLOCK_BYTES];
        ssize_t size = read(op->fd, block, sizeof block);
        if (size <= 0)
            return size < 0 ? errno : 0;
        aw_buf_add(into, (aw_str){block, (size_t)size});
    }
    return aw_cancel_status(cancel);
}

static int read_whole(void *arg, const aw_cancel *cancel)
{
    operation *op = arg;
    int rc = open_regular(op, cancel);
    if (rc != 0)
        return rc;
    aw_buf made = {}, *wanted = op->into;
    op->into = &made;
    size_t size = (size_t)op->facts.st_size;
    if (size <= op->up_to) {
        aw_buf_reserve(&made, size);
        rc = read_on(op, cancel);
        size = made.size; /* It may have grown, and those in /proc claim to be empty. */
    }
    close(op->fd);
    op->into = wanted;
    rc = rc ?: size > op->up_to ? AW_TOO_LARGE : 0;
    if (rc == 0)
        *wanted = made;
    else
        aw_buf_free(&made);
    return rc;
}

int aw_file_read(const char *path, size_t max_bytes, aw_buf *bytes, aw_error *err)
{
    return run("read", read_whole, &(operation){path, .into = bytes, .up_to = max_bytes}, err);
}

int aw_file_read_blocking(const char *path, size_t max_bytes, aw_buf *bytes, aw_error *err)
{
    operation op = {path, .into = bytes, .up_to = max_bytes};
    return explain(read_whole(&op, nullptr), &op, err);
}

static int write_whole(void *arg, const aw_cancel *cancel)
{
    operation *op = arg;
    int rc = open_regular(op, cancel);
    if (rc != 0)
        return rc;
    for (aw_str left = op->bytes; rc == 0 && left.size;) {
        ssize_t size = write(op->fd, left.data, left.size);
        if (size < 0)
            rc = errno;
        else
            left = (aw_str){left.data + size, left.size - (size_t)size};
    }
    if (rc == 0 && fdatasync(op->fd) != 0)
        rc = errno;
    close(op->fd);
    return rc;
}

int aw_file_write(const char *path, aw_str bytes, aw_error *err)
{
    operation op = {path, .flags = O_WRONLY | O_CREAT | O_TRUNC, .bytes = bytes};
    return run("write", write_whole, &op, err);
}

int aw_file_append(const char *path, aw_str bytes, aw_error *err)
{
    operation op = {path, .flags = O_WRONLY | O_CREAT | O_APPEND, .bytes = bytes};
    return run("append to", write_whole, &op, err);
}

static int look_up(void *arg, const aw_cancel *)
{
    operation *op = arg;
    return stat(op->path, &op->facts) == 0 ? 0 : errno;
}

int aw_file_stat(const char *path, aw_file_info *info, aw_error *err)
{
    operation op = {.path = path};
    int rc = run("look up", look_up, &op, err);
    const struct timespec *modified = &op.facts.st_mtim;
    if (rc == AW_OK)
        *info = (aw_file_info){op.facts.st_size,
                               modified->tv_sec * 1000 + modified->tv_nsec / AW__NS_PER_MS,
                               S_ISDIR(op.facts.st_mode)};
    return rc;
}

static int remove_path(void *arg, const aw_cancel *)
{
    return remove(((operation *)arg)->path) == 0 ? 0 : errno;
}

int aw_file_remove(const char *path, aw_error *err)
{
    return run("remove", remove_path, &(operation){.path = path}, err);
}

int aw_lines_open(const char *path, size_t max_line_bytes, aw_lines **lines, aw_error *err)
{
    operation op = {.path = path};
    int rc = run("read", open_regular, &op, err);
    if (rc == AW_OK) {
        *lines = aw_alloc(sizeof **lines);
        **lines = (aw_lines){aw_strdup(path), op.fd, .max_bytes = max_line_bytes};
    }
    return rc;
}

static void check_idle(const aw_lines *lines)
{
    if (lines->reading)
        aw_panic("the lines of %s were used while another task was reading them", lines->path);
}

void aw_lines_close(aw_lines *lines)
{
    if (!lines)
        return;
    check_idle(lines);
    close(lines->fd);
    aw_buf_free(&lines->text);
    free(lines->path);
    free(lines);
}

/* Reads as much again as is there, so that a long line is searched only a few times. */
static int read_more(aw_lines *lines, aw_error *err)
{
    aw_buf *text = &lines->text;
    size_t kept = text->size - lines->taken;
    if (lines->taken)
        memmove(text->data, text->data + lines->taken, kept);
    aw_buf_truncate(text, kept);
    lines->taken = 0;
    operation op = {lines->path, lines->fd, .into = text, .up_to = 2 * kept};
    lines->reading = true;
    int rc = run("read", read_on, &op, err);
    lines->reading = false;
    lines->ended = rc == AW_OK && text->size <= op.up_to;
    if (!lines->begun && strncmp(aw_buf_str(text).data, "\xef\xbb\xbf", 3) == 0)
        lines->taken = 3;
    lines->begun |= text->size > 0;
    return rc;
}

int aw_lines_next(aw_lines *lines, aw_str *line, aw_error *err)
{
    check_idle(lines);
    int rc = aw_canceled();
    if (rc != AW_OK)
        return aw_fail(err, rc, "cannot read %s: %s", lines->path, aw_status_text(rc));
    while (rc == AW_OK) {
        aw_str rest = {aw_buf_str(&lines->text).data + lines->taken,
                       lines->text.size - lines->taken};
        aw_str found = {};
        aw_str_next(&rest, '\n', &found);
        size_t size = found.size - (found.size && found.data[found.size - 1] == '\r');
        if (size > lines->max_bytes)
            return aw_fail(err, AW_TOO_LARGE, "a line of %s exceeds the limit of %zu bytes",
                           lines->path, lines->max_bytes);
        if (rest.data || (lines->ended && found.size)) {
            lines->text.data[lines->taken + size] = '\0';
            lines->taken += found.size + (rest.data != nullptr);
            *line = (aw_str){found.data, size};
            return AW_OK;
        }
        rc = lines->ended ? aw_fail(err, AW_CLOSED, "%s has no more lines", lines->path)
                          : read_more(lines, err);
    }
    return rc;
}
