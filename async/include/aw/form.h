/* Encodes forms as browsers do. Any thread. */
#pragma once

#include <aw/memory.h>

#define AW_FORM_URLENCODED "application/x-www-form-urlencoded;charset=UTF-8"

/* Text is UTF-8. */
typedef struct aw_form_field {
    aw_str name, value;
    aw_str filename; /* Makes the field a file, with its bytes in `value`. It may be empty. */
    aw_str type;     /* Of a file. application/octet-stream when empty or not one line of text. */
} aw_form_field;

typedef struct aw_form {
    const aw_form_field *fields;
    size_t count;
} aw_form;

/* The value of a Content-Type header. */
typedef struct aw_form_type {
    char text[80];
} aw_form_type;

/* Appends "a=1&b=x+y": a query string, or a body of type AW_FORM_URLENCODED. Line ends are kept as
 * they are, as by URLSearchParams, and a file is sent as its name. */
void aw_form_urlencode(aw_buf *out, aw_form form);

/* Appends a multipart/form-data body, and returns its type, which names its random boundary. Line
 * ends become CRLF in names and in text, but not in files. */
aw_form_type aw_form_multipart(aw_buf *out, aw_form form);
