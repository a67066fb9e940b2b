#pragma once

#include "json/doc.h"

/* Whether a script's or a definition's object of headers, which may be absent, is safe to send. */
int akis_check_headers(akis_value *headers, aw_error *err);
