/* Writes a small CSV, reads its lines and removes it. The disk is left to other threads. */
#include <aw/aw.h>

#include <stdio.h>
#include <unistd.h>

static int print_lines(const char *path, aw_error *err)
{
    aw_lines *lines = nullptr;
    int rc = aw_lines_open(path, 1024, &lines, err);
    for (aw_str line; rc == AW_OK && (rc = aw_lines_next(lines, &line, err)) == AW_OK;)
        printf("  %s\n", line.data);
    aw_lines_close(lines);
    return rc == AW_CLOSED ? AW_OK : rc;
}

static int run(void *)
{
    char *path = aw_format("stock-%d.csv", getpid());
    aw_error err;
    int rc = aw_file_write(path, AW_STR("title,copies\nTutunamayanlar,3\nSolaris,0\n"), &err);
    rc = rc ?: print_lines(path, &err);
    rc = rc ?: aw_file_remove(path, &err);
    free(path);

    if (rc == AW_OK)
        printf("removed; the loop was blocked %d times\n", (int)aw_loop_stats().slow_callbacks);
    else
        fprintf(stderr, "%s\n", err.message);
    return rc;
}

int main()
{
    return aw_run(run, nullptr) != AW_OK;
}
