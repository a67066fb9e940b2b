/* Results. The library's are zero or negative, which leaves the positive ones to programs. */
#pragma once

#define AW_STATUSES(X)                                                                             \
    X(AW_OK, 0, "ok")                                                                              \
    X(AW_CANCELED, -1, "cancelled")                                                                \
    X(AW_TIMEOUT, -2, "timed out")                                                                 \
    X(AW_FULL, -3, "no room left")                                                                 \
    X(AW_INVALID, -4, "invalid input")                                                             \
    X(AW_TOO_LARGE, -5, "too large")                                                               \
    X(AW_NOT_FOUND, -6, "not found")                                                               \
    X(AW_IO, -7, "input or output failed")                                                         \
    X(AW_NETWORK, -8, "the network failed")                                                        \
    X(AW_UNKNOWN, -9, "the outcome is unknown")                                                    \
    X(AW_REFUSED, -10, "the server refused")                                                       \
    X(AW_CLOSED, -11, "closed")                                                                    \
    X(AW_ALL_FAILED, -12, "all failed")                                                            \
    X(AW_DEADLOCK, -13, "it would block the loop")                                                 \
    X(AW_CONSTRAINT, -14, "a constraint is violated")                                              \
    X(AW_BUSY, -15, "in use by another")

enum {
#define X(name, value, text) name = (value),
    AW_STATUSES(X)
#undef X
};

/* A status and its cause in words. Wherever one is to be filled, null is accepted. */
typedef struct aw_error {
    int status;
    char message[508];
} aw_error;

#define AW_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

const char *aw_status_text(int status);

void aw_error_set(aw_error *err, int status, const char *format, ...) AW_PRINTF(3, 4);

/* Fills `err` and gives `status`, for `return aw_fail(...)`. */
#define aw_fail(err, status, ...)                                                                  \
    __extension__({                                                                                \
        int aw_status_ = (status);                                                                 \
        aw_error_set(err, aw_status_, __VA_ARGS__);                                                \
        aw_status_;                                                                                \
    })

/* Puts "context: " before the message. */
void aw_error_wrap(aw_error *err, const char *format, ...) AW_PRINTF(2, 3);

/* Reports a mistake in the program, or exhausted memory, and aborts. Any thread. */
[[noreturn]] void aw_panic(const char *format, ...) AW_PRINTF(1, 2);
