#pragma once

#include <aw/memory.h>

/* How well `language` suits an Accept-Language header, which may be absent; higher is better. The
 * header's wishes count by weight and then by order, each as it is and then without its region.
 * English comes after them, and anything else gives zero. */
int akis_language_fit(aw_str accepted, aw_str language);
