#pragma once

#include "harness.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* Runs `task` on a loop in a child process, which must abort and say `message`. */
static inline void expect_abort(aw_task_fn task, void *arg, const char *message)
{
    FILE *said = tmpfile();
    pid_t child = fork();
    if (child == 0) {
        dup2(fileno(said), STDERR_FILENO);
        prctl(PR_SET_DUMPABLE, 0);
        _exit(aw_run(task, arg));
    }
    int status = 0;
    char text[8192] = "";
    waitpid(child, &status, 0);
    assert_true(pread(fileno(said), text, sizeof text - 1, 0) >= 0);
    fclose(said);
    assert_contains(text, message);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}
