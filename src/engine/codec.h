/* Instances to records and back. The JSON written here is part of the store's format. */
#pragma once

#include "engine/instance.h"

/* A record, and what its text lives in. It stays as it is while the instance moves on. */
typedef struct akis_encoded {
    akis_record record;
    akis_facets facets;
    char *stage;
    aw_buf details, work;
    akis_doc *data;
} akis_encoded;

/* May suspend, but shows the instance as it was at the call. */
akis_encoded akis_encode(const akis_instance *instance);
void akis_encoded_free(akis_encoded *encoded);

/* A part that cannot be read is left out, and named in the instance's `damage`. */
akis_instance *akis_decode(const akis_record *record, const akis_workflow *workflow);

/* A record of an instance at rest as one text, and back. What is thawed lives in `arena`. */
void akis_freeze(aw_buf *out, const akis_record *record);
bool akis_thaw(aw_str frozen, aw_arena *arena, akis_record *record);

/* A message of the inbox. `receipt` may be null going in; coming out, `*has_receipt` tells.
 * Both, and thawing, may suspend. */
void akis_encode_message(aw_buf *out, const akis_command *command, const akis_id *receipt);
bool akis_decode_message(aw_str text, const akis_instance *instance, akis_command *command,
                         akis_id *receipt, bool *has_receipt);

/* Parts of the above. Kin is the member "kin" of its owner. */
void akis_encode_kin(aw_buf *out, const akis_kin *kin);
akis_kin akis_decode_kin(akis_value *owner);
void akis_encode_transition(aw_buf *out, const akis_transition *transition);
const akis_transition *akis_decode_transition(akis_value *object, const akis_workflow *workflow);
void akis_encode_work(akis_draft *draft, const akis_instance *instance);
bool akis_decode_work(akis_value *work, akis_instance *instance);
