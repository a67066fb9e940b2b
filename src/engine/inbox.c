/* What arrives while an instance is at work. The writer sees it only once it is on disk. */
#include "engine/codec.h"
#include "engine/run.h"

enum { MAX_ARRIVALS = 1000 };

static akis_arrival *append(akis_run *run, int64_t number)
{
    akis_arrival *arrival = aw_alloc(sizeof *arrival);
    arrival->number = run->last_arrival = number;
    aw_list_append(&run->inbox, &arrival->link);
    run->inbox_count++;
    return arrival;
}

int akis_inbox_load(akis_run *run, aw_error *err)
{
    akis_store *store = run->engine->env.store;
    aw_arena arena = {0};
    akis_messages messages = {0};
    int rc = store->inbox(store, &run->id, &arena, &messages, err);
    for (size_t i = 0; rc == AW_OK && i < messages.count; i++) {
        akis_arrival *arrival = append(run, messages.items[i].number);
        if (!akis_decode_message(messages.items[i].text, run->instance, &arrival->command,
                                 &arrival->receipt, &arrival->has_receipt))
            rc = aw_fail(err, AKIS_DAMAGED, "the stored inbox of the instance cannot be read");
    }
    aw_arena_free(&arena);
    return rc;
}

int akis_inbox_post(akis_run *run, akis_command *command, const akis_receipt *receipt,
                    aw_error *err)
{
    if (run->inbox_count >= MAX_ARRIVALS && !akis_command_ends(command))
        return aw_fail(err, AKIS_OVERLOADED, "the instance is at its limit of %d waiting requests",
                       MAX_ARRIVALS);

    akis_store *store = run->engine->env.store;
    aw_buf text = {0};
    akis_encode_message(&text, command, receipt ? &receipt->key : NULL);
    akis_message message = {run->last_arrival + 1, aw_buf_str(&text)};
    int rc = store->post(store, &run->id, &message, receipt, err);
    aw_buf_free(&text);
    if (rc != AW_OK)
        return rc;

    akis_arrival *arrival = append(run, message.number);
    arrival->command = *command;
    *command = (akis_command){0};
    arrival->has_receipt = receipt != NULL;
    if (receipt)
        arrival->receipt = receipt->key;
    aw_cond_broadcast(&run->stirred);
    return AW_OK;
}

const akis_command *akis_inbox_peek(const akis_run *run)
{
    return run->inbox.first ? &AW_CONTAINER(run->inbox.first, akis_arrival, link)->command : NULL;
}

akis_command akis_inbox_take(akis_run *run)
{
    akis_arrival *arrival = AW_CONTAINER(aw_list_shift(&run->inbox), akis_arrival, link);
    akis_command command = arrival->command;
    run->inbox_count--;
    run->pending.inbox_taken = arrival->number;
    if (arrival->has_receipt)
        *AW_PUSH(run->instance->receipts, run->instance->receipt_count) = arrival->receipt;
    free(arrival);
    return command;
}

void akis_inbox_clear(akis_run *run)
{
    for (aw_link *link; (link = aw_list_shift(&run->inbox));) {
        akis_arrival *arrival = AW_CONTAINER(link, akis_arrival, link);
        akis_command_free(&arrival->command);
        free(arrival);
    }
    run->inbox_count = 0;
}
