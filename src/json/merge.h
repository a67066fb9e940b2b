#pragma once

#include "json/doc.h"

typedef enum { AKIS_NULL_IS_STORED, AKIS_NULL_KEEPS_OLD } akis_null_rule;

/* A document: the object `delta` laid over `base` (an object, or null). Objects merge member by
 * member, and anything else is replaced whole. Members keep their order, and new ones go last.
 * Neither is parsed. */
akis_doc *akis_merge_docs(akis_doc *base, akis_doc *delta, akis_null_rule nulls);

/* The same, for a delta that is part of a document. */
akis_doc *akis_merge(akis_doc *base, akis_value *delta, akis_null_rule nulls);
