/* What arrives while an instance is at work. The writer sees it only once it is on disk. */
#include "engine/cluster/membership.h"
#include "engine/codec.h"

enum { MAX_ARRIVALS = 1000 };

static void count(akis_run *run, const akis_command *command, int change)
{
    run->inbox_count += (size_t)change;
    run->inbox_enders += (size_t)change * akis_command_ends(command);
    run->inbox_bytes += (size_t)change * akis_doc_size(command->payload);
}

/* Takes over what `arrival` holds. */
static void append(akis_run *run, const akis_arrival *arrival)
{
    akis_arrival *kept = memcpy(aw_alloc(sizeof *kept), arrival, sizeof *kept);
    aw_list_append(&run->inbox, &kept->link);
    run->last_arrival = kept->number;
    count(run, &kept->command, 1);
    aw_cond_broadcast(&run->stirred);
}

int akis_inbox_load(akis_run *run, aw_error *err)
{
    akis_store *store = run->engine->env.store;
    aw_arena arena = {};
    akis_messages messages = {};
    int rc = store->inbox(store, &run->id, &arena, &messages, err);
    for (size_t i = 0; rc == AW_OK && i < messages.count; i++) {
        akis_arrival arrival = {.number = messages.items[i].number};
        if (arrival.number <= run->last_arrival)
            continue;
        if (akis_decode_message(messages.items[i].text, run->instance, &arrival.command,
                                &arrival.receipt, &arrival.has_receipt)) {
            append(run, &arrival);
        } else {
            akis_command_free(&arrival.command);
            rc = aw_fail(err, AKIS_DAMAGED, "the stored inbox of the instance cannot be read");
        }
    }
    aw_arena_free(&arena);
    return rc;
}

/* What waits must fit into the data together, since it is too late to refuse any of it later. */
static int check_room(const akis_run *run, const akis_command *command, aw_error *err)
{
    const akis_hop *hop = run->instance->hop;
    size_t size = akis_doc_size(command->payload), waiting = run->inbox_bytes;
    if (hop && hop->step == AKIS_STEP_RECORD)
        waiting += akis_doc_size(hop->command.payload);
    if (size && waiting &&
        akis_doc_size(run->instance->data) + waiting + size >
            (size_t)run->engine->env.limits->data_bytes)
        return aw_fail(err, AKIS_BUSY,
                       "the instance is busy with requests that may fill its data; try again");
    if (run->inbox_count >= MAX_ARRIVALS && (run->inbox_enders || !akis_command_ends(command)))
        return aw_fail(err, AKIS_OVERLOADED, "the instance is at its limit of %d waiting requests",
                       MAX_ARRIVALS);
    return AW_OK;
}

int akis_inbox_post(akis_run *run, akis_command *command, const akis_receipt *receipt,
                    bool keeps_outcome, int64_t letter, aw_error *err)
{
    if (!akis_can_be_reached(run->instance))
        return aw_fail(err, AKIS_BUSY, "the instance takes nothing while it is at work; try again");
    int rc = check_room(run, command, err);
    if (rc != AW_OK)
        return rc;

    akis_store *store = run->engine->env.store;
    aw_buf text = {};
    akis_encode_message(&text, command, keeps_outcome ? &receipt->key : nullptr);
    int64_t last = run->last_arrival > run->arrival_floor ? run->last_arrival : run->arrival_floor;
    akis_message message = {last + 1, aw_buf_str(&text)};
    rc = store->post(store, &run->id, &message, receipt, letter, err);
    aw_buf_free(&text);
    if (rc != AW_OK)
        return rc;

    akis_arrival arrival = {
        .number = message.number, .command = *command, .has_receipt = keeps_outcome};
    if (keeps_outcome)
        arrival.receipt = receipt->key;
    append(run, &arrival);
    *command = (akis_command){};
    if (run->instance->is_foreign)
        akis_tell(run->engine, (akis_news){AKIS_NEWS_ARRIVAL, .id = run->id});
    return AW_OK;
}

const akis_command *akis_inbox_peek(const akis_run *run)
{
    return run->inbox.first ? &AW_CONTAINER(run->inbox.first, akis_arrival, link)->command
                            : nullptr;
}

akis_command akis_inbox_take(akis_run *run)
{
    akis_arrival *arrival = AW_CONTAINER(aw_list_shift(&run->inbox), akis_arrival, link);
    akis_command command = arrival->command;
    count(run, &command, -1);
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
    run->inbox_count = run->inbox_enders = run->inbox_bytes = 0;
    run->last_arrival = 0;
}
