/* Computing is not waiting. Offloading a chain of hashes frees the loop but is no faster; only
 * spreading many chains over the cores is. */
#include <aw/aw.h>

#include <stdio.h>

enum { ROUNDS = 200000, CHAINS = 32 };

static unsigned char sums[CHAINS][AW_SHA256_BYTES];

static int hash_chain(size_t index, void *)
{
    unsigned char sum[AW_SHA256_BYTES] = {(unsigned char)index};
    for (int round = 0; round < ROUNDS; round++)
        aw_sha256((aw_str){(char *)sum, sizeof sum}, sum);
    memcpy(sums[index], sum, sizeof sum);
    return AW_OK;
}

static int hash_first(void *arg, const aw_cancel *)
{
    return hash_chain(0, arg);
}

static int64_t report(const char *how, int64_t began_ns, size_t chain)
{
    const unsigned char *sum = sums[chain];
    printf("%s: %02x%02x%02x%02x, %d ms\n", how, sum[0], sum[1], sum[2], sum[3],
           (int)aw_ms_since(began_ns));
    memset(sums, 0, sizeof sums);
    return aw_now_ns();
}

static int run(void *arg)
{
    hash_chain(1, arg); /* The first chain after a pause is slower. */
    int64_t began_ns = aw_now_ns();
    int rc = hash_chain(0, arg);
    began_ns = report("one chain, direct", began_ns, 0);

    rc = rc ?: aw_offload(aw_compute_pool(), hash_first, arg, nullptr);
    began_ns = report("one chain, offloaded", began_ns, 0);

    for (size_t i = 0; i < CHAINS; i++)
        rc = rc ?: hash_chain(i, arg) ?: aw_yield();
    began_ns = report("32 chains, in turn", began_ns, CHAINS - 1);

    rc = rc ?: aw_parallel_for(CHAINS, hash_chain, arg);
    report("32 chains, parallel for", began_ns, CHAINS - 1);
    printf("threads: %zu\n", aw_pool_threads(aw_compute_pool()));
    return rc;
}

int main()
{
    return aw_run(run, nullptr) != AW_OK;
}
