#include "engine/lists/search.h"

#include "engine/lists/judge.h"
#include "engine/lists/list_groups.h"

#include <inttypes.h>

static int admit(void *arg, const akis_row *row, bool *admitted, aw_error *err)
{
    const akis_seeker *seeker = ((akis_judge *)arg)->seeker;
    int rc = seeker->passes ? akis_judge_row(arg, row, admitted, err) : AW_OK;
    if (rc == AW_OK && *admitted && seeker->groups)
        rc = akis_groups_add(seeker->groups, row->values, err);
    return rc;
}

static bool is_abandoned(void *arg)
{
    const akis_seeker *seeker = ((akis_judge *)arg)->seeker;
    return seeker->engine->stopping || (seeker->asker->gone && *seeker->asker->gone);
}

int akis_seek(const akis_seeker *seeker, akis_search search, aw_arena *arena, akis_hits *hits,
              aw_error *err)
{
    const akis_engine_env *env = &seeker->engine->env;
    akis_judge judge = {seeker, .search = &search};
    search.admit = admit;
    search.is_abandoned = is_abandoned;
    search.arg = &judge;

    aw_scope *limit = aw_scope_enter(env->limits->list_ms);
    int rc = env->store->list(env->store, &search, arena, hits, err);
    if (aw_scope_close(limit) == AW_TIMEOUT && rc == AW_TIMEOUT)
        rc = aw_fail(err, AKIS_TOO_SLOW,
                     "the search passed its limit of %" PRId64 " ms (--list-timeout); narrow it by "
                     "state, status, time of creation or an indexed field",
                     env->limits->list_ms);
    akis_judge_free(&judge);
    return rc;
}

static int still_matches(const akis_seeker *seeker, akis_search search, const akis_id *id,
                         bool *matches, aw_error *err)
{
    aw_arena arena = {};
    akis_condition only = *search.filter;
    akis_condition_add_test(&only, AKIS_AMONG, (akis_list_field){.column = AKIS_COLUMN_ID},
                            AW_PARAMS(aw_blob(id->bytes, sizeof id->bytes)), &arena);
    search.filter = &only;
    search.skip = 0;
    akis_hits hits = {};
    int rc = akis_seek(seeker, search, &arena, &hits, err);
    *matches = hits.count > 0;
    aw_arena_free(&arena);
    return rc;
}

int akis_show_hit(const akis_seeker *seeker, const akis_search *search, const akis_hit *hit,
                  akis_extent extent, aw_error *err)
{
    const akis_asker *asker = seeker->asker;
    akis_instance *instance = nullptr;
    bool matches = true;
    int rc = akis_engine_read_id(seeker->engine, &hit->id, extent, &instance, err);
    if (rc == AW_OK && instance->revision != hit->revision)
        rc = still_matches(seeker, *search, &hit->id, &matches, err);
    if (rc == AW_OK && matches && seeker->passes(instance, asker->origin))
        rc = asker->show(asker->arg, instance, err);
    akis_instance_unref(instance);
    return rc;
}

void akis_require_letter(akis_condition *filter, akis_column column, const char *letters,
                         aw_arena *arena)
{
    aw_value *values = aw_arena_alloc(arena, strlen(letters) * sizeof *values);
    for (size_t i = 0; letters[i]; i++)
        values[i] = aw_text((aw_str){letters + i, 1});
    akis_condition_add_test(filter, AKIS_AMONG, (akis_list_field){.column = column},
                            (aw_params){values, strlen(letters)}, arena);
}
