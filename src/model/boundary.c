#include "model/builder.h"

const akis_boundary *akis_build_boundary(akis_builder *b, akis_node node)
{
    (void)b, (void)node; /* PLACEHOLDER; see akis_expect_transition. */
    return NULL;
}

akis_ruling akis_boundaries_rule(const akis_boundary *task, const akis_boundary *state,
                                 const akis_boundary *global, const akis_failure *failure,
                                 bool may_retry)
{
    (void)task, (void)state, (void)global, (void)failure, (void)may_retry; /* PLACEHOLDER */
    return (akis_ruling){0};
}

void akis_add_timeout_routes(akis_builder *b)
{
    (void)b; /* PLACEHOLDER */
}
