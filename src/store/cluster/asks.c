/* Asks ride in the committer's batches, so they share its round trips and keep their order with the
 * writes. Those that are aboard are always the first in their list. */
#include "store/cluster/internal.h"

int akis_ask_await(akis_node *n, aw_list *list, akis_ask *ask, aw_error *err)
{
    const aw_error *health = &n->store->health;
    if (health->status != AW_OK)
        return aw_fail(err, health->status, "%s", health->message);

    *ask = (akis_ask){.is_awaited = true, .status = AW_BUSY, .settled.what = "a lock or a claim"};
    aw_list_append(list, &ask->link);
    akis_committer_prompt(n->committer);
    while (ask->status == AW_BUSY)
        aw_cond_wait_shielded(&ask->settled);
    return ask->status == AKIS_STORE_FAILED ? aw_fail(err, ask->status, "%s", health->message)
                                            : ask->status;
}

void akis_ask_settle(aw_list *list, akis_ask *ask, int status)
{
    aw_list_remove(list, &ask->link);
    ask->status = status;
    aw_cond_signal(&ask->settled);
}

void akis_asks_board(aw_list *list)
{
    AW_LIST_EACH(link, list)
        AW_CONTAINER(link, akis_ask, link)->is_aboard = true;
}

void akis_asks_fail(aw_list *list)
{
    AW_LIST_EACH(link, list) {
        akis_ask *ask = AW_CONTAINER(link, akis_ask, link);
        if (ask->is_awaited)
            akis_ask_settle(list, ask, AKIS_STORE_FAILED);
    }
}
