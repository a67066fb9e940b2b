/* Comparing text in any case. Any thread. */
#pragma once

#include <aw/memory.h>

/* Adds `text` with each letter in one case. The Turkish İ and ı both become i, so that a word is
 * found however its writer's keyboard spelt it. Without a C.UTF-8 locale only ASCII is folded. */
void akis_fold(aw_buf *folded, aw_str text);
