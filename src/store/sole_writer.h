/* The route of commits to a database that no other server writes to. */
#pragma once

#include "store/committer.h"

/* `commits` is the count in the table `meta`. */
akis_commit_route *akis_sole_writer_new(aw_db *db, int64_t commits);
