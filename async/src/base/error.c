#include <aw/error.h>

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

const char *aw_status_text(int status)
{
    switch (status) {
#define X(name, value, text)                                                                       \
    case name:                                                                                     \
        return text;
        AW_STATUSES(X)
#undef X
    default:
        return "failed";
    }
}

void aw_error_set(aw_error *err, int status, const char *format, ...)
{
    if (!err)
        return;
    aw_error made; /* The arguments may point into `err`. */
    va_list args;
    va_start(args, format);
    vsnprintf(made.message, sizeof made.message, format, args);
    va_end(args);
    made.status = status;
    *err = made;
}

void aw_error_wrap(aw_error *err, const char *format, ...)
{
    if (!err)
        return;
    char context[sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    aw_error_set(err, err->status, "%s: %s", context, err->message);
}

void aw_panic(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fputs("fatal: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    abort();
}
