#include "engine/core.h"

void akis_calls_free(akis_engine *engine)
{
    (void)engine; /* PLACEHOLDER */
}
