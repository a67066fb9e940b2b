/* This server as a node of a cluster on PostgreSQL: all of store/cluster.h, and the route of its
 * commits. It opens two connections of its own. */
#pragma once

#include "store/cluster.h"
#include "store/committer.h"

/* The tables and functions that nodes need, after `instances` and `inbox`. It ends in null. */
extern const char *const akis_node_schema[];

typedef struct akis_node_options {
    const char *url;
    const char *setup; /* As in aw_db_options. */
    int64_t lease_ms;
    aw_db *pool; /* Borrowed until the node has left. */
    int64_t *id; /* Kept up to date: a node has a new one under each lease. */
} akis_node_options;

/* Takes a lease, ends those of nodes that are known to be gone, and sets `store->cluster` and
 * `store->crashed`. The committer belongs to the node. */
int akis_node_join(const akis_node_options *options, akis_store *store, akis_committer **committer,
                   aw_error *err);

/* Frees at once all that the lease covers, if the database can be reached, and then the node. */
void akis_node_leave(akis_cluster *cluster);
