#pragma once

#include "json/doc.h"

/* What akis_merge would make of these objects, one over the other, with nulls stored. The time
 * grows with their total size, and not with that of each version in between. */
akis_doc *akis_replay(akis_value *const *deltas, size_t count);
