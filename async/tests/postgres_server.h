/* A PostgreSQL server for one test program, on loopback and in a temporary folder.
 *
 * A shell looks after it, and removes all once its standard input closes. The kernel closes that
 * however the test ends, so not even an abort or a kill leaves a server behind. */
#pragma once

#include "harness.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/wait.h>

#define POSTGRES_PASSWORD "s3cret-word"

static const char postgres_keeper[] =
    "trap '' PIPE\n"
    "bin=$(ls -d /usr/lib/postgresql/*/bin | sort -V | tail -n 1)\n"
    "folder=$(mktemp -d /tmp/aw-postgres-XXXXXX) && cd $folder || exit\n"
    "echo " POSTGRES_PASSWORD " >password\n"
    "$bin/initdb -D data -U aw --pwfile=password -A scram-sha-256 -E UTF8 --no-locale -N >log &&\n"
    "$bin/pg_ctl -D data -l log -s start -o \"-h 127.0.0.1 -p $0 -k '' -F\" &&\n"
    "echo && cat || cat log >&2\n"
    "$bin/pg_ctl -D data -s -m immediate stop\n"
    "rm -r $folder\n";

static struct {
    pid_t keeper;
    int lifeline, port;
} postgres;

static inline struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
}

static inline int listen_on_loopback(int *port)
{
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(fd, 16), 0);
    assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &size), 0);
    *port = ntohs(address.sin_port);
    return fd;
}

/* It gets a session of its own, out of reach of a signal to the test's group. PostgreSQL refuses to
 * run as root. */
[[noreturn]] static inline void become_keeper(int input, int output, int port)
{
    char port_text[16];
    snprintf(port_text, sizeof port_text, "%d", port);
    const struct passwd *user = getpwnam("nobody");
    bool unprivileged = geteuid() != 0 || (user && setgroups(0, nullptr) == 0 &&
                                           setgid(user->pw_gid) == 0 && setuid(user->pw_uid) == 0);
    if (unprivileged && setsid() >= 0 && chdir("/") == 0 && dup2(input, STDIN_FILENO) >= 0 &&
        dup2(output, STDOUT_FILENO) >= 0)
        execl("/bin/sh", "sh", "-c", postgres_keeper, port_text, nullptr);
    _exit(1);
}

static inline void stop_postgres()
{
    close(postgres.lifeline);
    waitpid(postgres.keeper, nullptr, 0);
}

/* Before main, because it would block a loop. */
[[gnu::constructor]] static void start_postgres()
{
    int lifeline[2], ready[2];
    assert_int_equal(pipe2(lifeline, O_CLOEXEC) | pipe2(ready, O_CLOEXEC), 0);
    close(listen_on_loopback(&postgres.port));
    postgres.keeper = fork();
    if (postgres.keeper == 0)
        become_keeper(lifeline[0], ready[1], postgres.port);
    close(lifeline[0]);
    close(ready[1]);
    postgres.lifeline = lifeline[1];
    if (read(ready[0], &(char){}, 1) != 1)
        aw_panic("PostgreSQL did not start. Is the package postgresql installed?");
    close(ready[0]);
    assert_int_equal(atexit(stop_postgres), 0);
}

/* Valid until the next call. */
static inline const char *postgres_url(int port)
{
    static char url[128];
    snprintf(url, sizeof url,
             "postgres://aw:" POSTGRES_PASSWORD "@127.0.0.1:%d/postgres"
             "?sslmode=disable&gssencmode=disable",
             port);
    return url;
}
