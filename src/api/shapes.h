/* Parts that several answers share. */
#pragma once

#include "api/exchange.h"

/* An entity tag, with its quotes. */
typedef struct akis_tag {
    char chars[20];
} akis_tag;

akis_tag akis_tag_of(aw_str content, int64_t salt);

/* Of the instance and its family, and of its data after that many writes. */
akis_tag akis_instance_tag(const akis_instance *instance);
akis_tag akis_entity_tag(const akis_instance *instance, int64_t writes);

/* Whether If-None-Match names the tag. */
bool akis_tag_matches(const akis_exchange *x, const akis_tag *tag);

/* Ends `body`, an open object, with the tag, and sends it; or 304 if the caller has it already. */
void akis_send_tagged(akis_exchange *x, aw_buf *body, const akis_tag *tag, const akis_tag *entity);

/* The instance's path, in the exchange's arena. */
const char *akis_instance_path(akis_exchange *x, const akis_id *id);

/* The same for one that is not the one addressed. */
const char *akis_path_of(akis_exchange *x, const akis_instance *instance);

/* `"name": {"href": path + tail}`, or only the member "href" if `name` is null. The second adds to
 * that member, if it was written last. Keys and percent-encoded text are fit to be `tail` or
 * `more`, which must need no escapes in JSON. */
void akis_put_link(aw_buf *out, const char *name, const char *path, const char *tail);
void akis_extend_link(aw_buf *out, const char *more);

void akis_put_status(aw_buf *out, const char *name, akis_status status);
void akis_put_state_types(aw_buf *out, const char *type, const char *subtype,
                          const akis_state *state);
void akis_put_incident_links(aw_buf *out, const char *path, const akis_instance *instance);
void akis_put_seconds(aw_buf *out, const char *name, int64_t duration_ms);

/* An id that is made from a record's place in its instance, and so need not be stored. */
akis_id akis_record_id(const akis_id *instance, const char *kind, int64_t number);
void akis_put_record_id(aw_buf *out, const char *name, const akis_id *instance, const char *kind,
                        int64_t number);

/* The members that describe the link between a parent and its child. */
void akis_put_correlation(aw_buf *out, const akis_instance *parent, const akis_instance *child);
