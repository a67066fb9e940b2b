/* One task does all the fetching, so there is never more than one fetch. Anybody can send a token
 * with an unknown key, so both the fetches that callers cause and the callers who wait are
 * bounded. */
#include "api/keyring.h"

#include "base/aside.h"
#include "base/error.h"
#include "base/id.h"
#include "base/log.h"

#include <aw/fetch.h>
#include <aw/file.h>

enum {
    MAX_BYTES = 1 << 20,
    FETCH_MS = 5000,
    FIRST_RETRY_MS = 250,
    DEMAND_GAP_MS = 10000,
    MAX_WAITERS = 1024,
};

struct akis_keyring {
    akis_keys keys;
    int64_t edition;
    akis_id source; /* A digest of what they were fetched as. */

    const char *url; /* null for a file, which needs nothing below. */
    int64_t refresh_ms, next_demand_ns;
    aw_client *client;
    aw_scope *scope;
    aw_cond demanded, fetched;
    bool fetching;
    size_t waiters;
};

int akis_keyring_read(const char *path, akis_keyring **ring, aw_error *err)
{
    aw_buf text = {};
    akis_keys keys;
    int rc = aw_file_read_blocking(path, MAX_BYTES, &text, err)
                 ?: akis_keys_parse(aw_buf_str(&text), &keys, err);
    aw_buf_free(&text);
    if (rc != AW_OK) {
        aw_error_wrap(err, "cannot use the key file %s", path);
        return rc;
    }
    *ring = aw_alloc(sizeof **ring);
    (*ring)->keys = keys;
    return AW_OK;
}

/* A redirect is not followed, because it could lead from https to http. */
static int fetch_keys(const akis_keyring *ring, akis_keys *keys, akis_id *source, aw_error *err)
{
    aw_fetch_request request = {.url = ring->url,
                                .timeout_ms = FETCH_MS,
                                .max_body_bytes = MAX_BYTES,
                                .redirect = AW_REDIRECT_MANUAL};
    aw_response *response;
    int rc = aw_fetch(ring->client, &request, &response, err);
    if (rc != AW_OK)
        return rc;
    aw_scope *aside = akis_step_aside(response->body.size);
    rc = response->status == 200 ? akis_keys_parse(response->body, keys, err)
                                 : aw_fail(err, AW_REFUSED, "it answered %d", response->status);
    *source = AKIS_DIGEST(response->body);
    akis_step_back(aside);
    aw_response_free(response);
    return rc;
}

static bool refresh(akis_keyring *ring)
{
    akis_keys keys;
    akis_id source;
    aw_error err;
    ring->fetching = true;
    int rc = fetch_keys(ring, &keys, &source, &err);
    ring->fetching = false;
    if (rc == AW_OK) {
        akis_keys_free(&ring->keys);
        ring->keys = keys;
        ring->edition += akis_id_compare(&source, &ring->source) != 0;
        ring->source = source;
    } else if (rc != AW_CANCELED) {
        akis_log("warning", "cannot get the keys of --jwt-jwks, so %s: %s",
                 ring->keys.count ? "the last ones stay in use" : "no token can be checked",
                 err.message);
    }
    aw_cond_broadcast(&ring->fetched);
    return rc == AW_OK;
}

static int keep_fresh(void *arg)
{
    akis_keyring *ring = arg;
    for (int64_t retry_ms = FIRST_RETRY_MS; !aw_canceled();) {
        bool ok = refresh(ring);
        bool soon = !ok && retry_ms < ring->refresh_ms;
        aw_cond_wait(&ring->demanded, soon ? retry_ms : ring->refresh_ms);
        retry_ms = ok ? FIRST_RETRY_MS : soon ? retry_ms * 2 : retry_ms;
    }
    return AW_OK;
}

akis_keyring *akis_keyring_follow(const char *url, int64_t refresh_ms)
{
    akis_keyring *ring = aw_alloc(sizeof *ring);
    *ring = (akis_keyring){
        .url = url,
        .refresh_ms = refresh_ms,
        .client = aw_client_new(nullptr),
        .scope = aw_scope_new(),
        .demanded.what = "the time to fetch the issuer's keys",
        .fetched.what = "the issuer's keys",
    };
    aw_spawn(ring->scope, "keys", keep_fresh, ring);
    return ring;
}

void akis_keyring_close(akis_keyring *ring)
{
    if (!ring)
        return;
    if (ring->url) {
        aw_scope_cancel(ring->scope);
        aw_scope_close(ring->scope);
        aw_client_free(ring->client);
    }
    akis_keys_free(&ring->keys);
    free(ring);
}

int64_t akis_keyring_edition(const akis_keyring *ring)
{
    return ring->edition;
}

/* Joins the fetch that is under way, or causes one if it may. Whether the keys have changed. */
static bool await_new_keys(akis_keyring *ring)
{
    if (!ring->url || ring->waiters == MAX_WAITERS)
        return false;
    if (!ring->fetching) {
        if (aw_now_ns() < ring->next_demand_ns)
            return false;
        ring->next_demand_ns = aw_now_ns() + DEMAND_GAP_MS * INT64_C(1000000);
        ring->fetching = true;
        aw_cond_signal(&ring->demanded);
    }
    int64_t edition = ring->edition;
    ring->waiters++;
    aw_cond_wait(&ring->fetched, FETCH_MS);
    ring->waiters--;
    return ring->edition != edition;
}

int akis_keyring_verify(akis_keyring *ring, const akis_signature *signature, aw_error *err)
{
    int rc = akis_keys_verify(&ring->keys, signature);
    bool unexplained = rc == AW_NOT_FOUND || (rc != AW_OK && !signature->key_id);
    if (unexplained && await_new_keys(ring))
        rc = akis_keys_verify(&ring->keys, signature);
    if (rc == AW_OK)
        return AW_OK;
    if (!ring->keys.count)
        return aw_fail(err, AKIS_OVERLOADED, "the keys of the tokens' issuer cannot be fetched");
    return aw_fail(err, AKIS_UNAUTHENTICATED, "%s",
                   rc == AW_NOT_FOUND ? "the token is signed with an unknown key"
                                      : "the token's signature is wrong");
}
