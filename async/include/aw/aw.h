/* libaw: async and await for C.
 *
 * Unless a function says otherwise, it is called on its loop's thread, borrows its arguments until
 * it returns, and writes its outputs only on success. Destructors accept null. */
#pragma once

#include <aw/channel.h>
#include <aw/crypto.h>
#include <aw/db.h>
#include <aw/diagnosis.h>
#include <aw/errand.h>
#include <aw/error.h>
#include <aw/fetch.h>
#include <aw/file.h>
#include <aw/flow.h>
#include <aw/form.h>
#include <aw/list.h>
#include <aw/loop.h>
#include <aw/map.h>
#include <aw/memory.h>
#include <aw/offload.h>
#include <aw/poll.h>
#include <aw/promise.h>
#include <aw/remote.h>
#include <aw/retry.h>
#include <aw/server.h>
#include <aw/task.h>
