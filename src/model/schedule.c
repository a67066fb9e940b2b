#include "model/builder.h"

static const char *read_text(akis_node node)
{
    const char *text = akis_node_string(node);
    if (!text || strlen(text) == yyjson_get_len(node.value))
        return text;
    akis_fault(node, "must not hold a NUL");
    return nullptr;
}

static void read_line(akis_node node, akis_schedule *schedule)
{
    aw_error err;
    schedule->line = read_text(node);
    if (schedule->line && akis_cron_parse(schedule->line, &schedule->cron, &err) != AW_OK)
        akis_fault(node, "%s", err.message);
}

/* A stored revision, which is built without settings, must still serve its instances when its zone
 * has gone from the system. */
static bool read_zone(akis_builder *b, akis_node node, akis_schedule *schedule)
{
    aw_error err;
    schedule->zone_name = read_text(node) ?: "UTC";
    int rc = akis_zone_load(schedule->zone_name, &b->workflow->arena, &schedule->cron.zone, &err);
    if (rc != AW_OK && b->sources->settings)
        akis_fault(node, "%s", err.message);
    return rc == AW_OK;
}

static akis_catch_up read_catch_up(akis_node node)
{
    if (yyjson_is_bool(node.value))
        return yyjson_is_true(node.value) ? AKIS_CATCH_ALL : AKIS_CATCH_NONE;
    return (akis_catch_up)akis_node_enum(node, AKIS_CATCH_UPS, AKIS_CATCH_LATEST);
}

static akis_doc *read_data(akis_builder *b, akis_node node)
{
    if (!akis_node_is_object(node))
        return nullptr;
    if (akis_get(node.value, "scheduledAt"))
        akis_fault(node, "must not have \"scheduledAt\", which each tick sets");
    return akis_builder_keep(b, akis_doc_of_value(node.value));
}

static akis_id digest_timing(const akis_schedule *schedule)
{
    const akis_cron *cron = &schedule->cron;
    return AKIS_DIGEST({(const char *)cron->values, sizeof cron->values},
                       aw_str_of(cron->either_day ? "either" : "both"),
                       aw_str_of(cron->follows_real_time ? "real" : "fixed"),
                       aw_str_of(schedule->zone_name));
}

const akis_schedule *akis_build_schedule(akis_builder *b, akis_node node)
{
    if (!akis_node_is_object(node))
        return nullptr;
    akis_check_members(node, "cron timeZone overlap catchUp data", "");
    akis_schedule *schedule = akis_builder_alloc(b, 1, sizeof *schedule);
    read_line(akis_required(node, "cron"), schedule);
    bool has_zone = read_zone(b, akis_member(node, "timeZone"), schedule);
    schedule->overlap = (akis_overlap)akis_node_enum(akis_member(node, "overlap"), AKIS_OVERLAPS,
                                                     AKIS_OVERLAP_SKIP);
    schedule->catch_up = read_catch_up(akis_member(node, "catchUp"));
    schedule->data = read_data(b, akis_member(node, "data"));
    schedule->timing = digest_timing(schedule);
    return has_zone ? schedule : nullptr;
}
