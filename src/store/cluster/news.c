/* News goes by NOTIFY, outside the batches: in a transaction that syncs, it would make every node's
 * commits wait for one another.
 *
 * A payload is words: the sender's id, and then one for each item. That is a letter for its kind,
 * and perhaps "id,number". A word that is not understood is passed over. */
#include "store/cluster/internal.h"

/* PostgreSQL takes a payload of under 8,000 bytes. A backlog is dropped, and told of as missed. */
enum { PAYLOAD_BYTES = 7900, MOST_BYTES = 1 << 20 };

/* The engine's kinds are the capitals. akis_end sends MISSED and CRASH too. */
enum : char {
    FIRST_KIND = 'A',
    LAST_KIND = 'Z',
    GREETING = 'g',
    TURN = 't',
    MISSED = 'm',
    CRASH = 'c'
};

static void begin_word(akis_node *n, char kind)
{
    aw_buf *out = &n->outgoing;
    if (!out->size || out->size - n->payload_at >= PAYLOAD_BYTES) {
        if (out->size)
            aw_buf_add_char(out, '\n');
        n->payload_at = out->size;
        aw_buf_add_int(out, n->id);
    }
    aw_buf_add(out, (aw_str){(char[]){' ', kind}, 2});
    aw_cond_signal(&n->wanted);
}

static void add_item(akis_node *n, char kind, const akis_id *id, int64_t number)
{
    if (n->is_alone) {
        n->has_withheld = true;
        return;
    }
    if (n->outgoing.size > MOST_BYTES) {
        aw_buf_truncate(&n->outgoing, 0);
        begin_word(n, MISSED);
    }
    begin_word(n, kind);
    aw_buf_add(&n->outgoing, aw_str_of(akis_id_text(id).chars));
    aw_buf_add_char(&n->outgoing, ',');
    aw_buf_add_int(&n->outgoing, number);
}

static void tell(akis_cluster *cluster, akis_news news)
{
    add_item(akis_node_of(cluster), (char)(FIRST_KIND + news.kind), &news.id, news.number);
}

void akis_news_tell_turn(akis_node *n, const akis_id *lock)
{
    add_item(n, TURN, lock, 0);
}

void akis_news_greet(akis_node *n)
{
    begin_word(n, GREETING);
}

/* A node that is alone tells nothing, so the first to greet it may have missed something. */
void akis_news_note_company(akis_node *n, bool is_alone)
{
    n->is_alone = is_alone;
    if (!is_alone && n->has_withheld) {
        n->has_withheld = false;
        begin_word(n, MISSED);
    }
}

int akis_news_send(akis_node *n, int64_t limit_ms, aw_error *err)
{
    if (!n->outgoing.size)
        return AW_OK;
    aw_buf payloads = n->outgoing;
    n->outgoing = (aw_buf){};
    int rc = akis_link_execute(
        &n->keeping, limit_ms,
        "SELECT pg_notify($1, payload) FROM string_to_table($2, chr(10)) AS payload",
        AW_PARAMS(aw_text(aw_str_of(n->channel)), aw_text(aw_buf_str(&payloads))), nullptr, err);
    aw_buf_free(&payloads);
    if (rc != AW_OK)
        begin_word(n, MISSED);
    return rc;
}

void akis_news_missed(akis_node *n, bool after_crash)
{
    akis_locks_wake(n, nullptr);
    akis_cluster_listener *listener = n->cluster.listener;
    if (listener)
        listener->missed(listener, after_crash);
    else
        n->store->crashed |= after_crash;
}

static void hear_word(akis_node *n, aw_str word)
{
    char kind = *word.data;
    if (kind == MISSED || kind == CRASH) {
        akis_news_missed(n, kind == CRASH);
        return;
    }
    aw_str rest = {word.data + 1, word.size - 1}, id;
    akis_news news = {.kind = (uint8_t)(kind - FIRST_KIND)};
    if (!aw_str_next(&rest, ',', &id) || !akis_id_parse(id, &news.id) || !rest.size)
        return;
    news.number = strtoll(rest.data, nullptr, 10);
    if (kind == TURN)
        akis_locks_wake(n, &news.id);
    else if (kind >= FIRST_KIND && kind <= LAST_KIND && n->cluster.listener)
        n->cluster.listener->hear(n->cluster.listener, &news);
}

static void notified(aw_db_observer *observer, const char *, aw_str payload)
{
    akis_node *n = AW_CONTAINER(observer, akis_node, observer);
    aw_str word;
    int64_t sender;
    if (!aw_str_next(&payload, ' ', &word) || !aw_str_to_int(word, &sender) || sender == n->id)
        return;
    if (sender) {
        n->heard++;
        akis_news_note_company(n, false);
    }
    while (aw_str_next(&payload, ' ', &word)) {
        if (word.size)
            hear_word(n, word);
    }
}

void akis_news_offer(akis_node *n)
{
    n->cluster.tell = tell;
    n->observer.notified = notified;
}
