/* Bodies of the type application/x-www-form-urlencoded, as JSON: a[b][0]=7 is {"a":{"b":[7]}}. */
#pragma once

#include "api/exchange.h"

/* `in_envelope` keeps the top-level key, stage and tags as text, and makes tags a list.
 * AKIS_BAD_REQUEST names the field and the cause. */
int akis_form_parse(akis_exchange *x, aw_str text, bool in_envelope, akis_doc **doc, aw_error *err);

/* body.c. akis_read_body for a route that also takes forms. */
int akis_read_body_or_form(akis_exchange *x, akis_doc **doc, aw_error *err);
