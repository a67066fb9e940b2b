#include <aw/channel.h>

struct aw_channel {
    size_t capacity, item_size;
    size_t first, count;
    bool closed;
    aw_cond room, items;
    size_t waiting; /* Woken or not. */
    char ring[];
};

aw_channel *aw_channel_new(size_t capacity, size_t item_size)
{
    if (capacity == 0 || item_size == 0 || capacity > SIZE_MAX / 2 / item_size)
        aw_panic("a channel cannot hold %zu items of %zu bytes", capacity, item_size);
    aw_channel *channel = aw_realloc(nullptr, sizeof *channel + capacity * item_size);
    *channel = (aw_channel){capacity, item_size, .room.what = "room in a channel",
                            .items.what = "an item from a channel"};
    return channel;
}

void aw_channel_free(aw_channel *channel)
{
    if (channel && channel->waiting)
        aw_panic("a channel was freed while a task was waiting on it");
    free(channel);
}

void aw_channel_close(aw_channel *channel)
{
    channel->closed = true;
    aw_cond_broadcast(&channel->room);
    aw_cond_broadcast(&channel->items);
}

static char *slot(aw_channel *channel, size_t index)
{
    return channel->ring + (channel->first + index) % channel->capacity * channel->item_size;
}

static int wait_on(aw_channel *channel, aw_cond *cond)
{
    channel->waiting++;
    int rc = aw_cond_wait(cond, AW_FOREVER);
    channel->waiting--;
    return rc;
}

int aw_channel_try_send(aw_channel *channel, const void *item)
{
    if (channel->closed || channel->count == channel->capacity)
        return channel->closed ? AW_CLOSED : AW_FULL;
    memcpy(slot(channel, channel->count++), item, channel->item_size);
    aw_cond_signal(&channel->items);
    return AW_OK;
}

int aw_channel_send(aw_channel *channel, const void *item)
{
    int rc = aw_canceled();
    while (rc == AW_OK && channel->count == channel->capacity && !channel->closed)
        rc = wait_on(channel, &channel->room);
    return rc ?: aw_channel_try_send(channel, item);
}

int aw_channel_receive(aw_channel *channel, void *item)
{
    int rc = aw_canceled();
    while (rc == AW_OK && channel->count == 0)
        rc = channel->closed ? AW_CLOSED : wait_on(channel, &channel->items);
    if (rc != AW_OK)
        return rc;
    memcpy(item, slot(channel, 0), channel->item_size);
    channel->first = (channel->first + 1) % channel->capacity;
    channel->count--;
    aw_cond_signal(&channel->room);
    return AW_OK;
}
