/* Reads a definition's JSON the way vNext does: names in any case, null as absent, enumerations by
 * number or by name. A value of the wrong kind is reported and then counts as absent, so that
 * reading goes on and every fault is found. */
#pragma once

#include "model/report.h"
#include "json/doc.h"

enum { AKIS_MAX_KEY_BYTES = 100 };

typedef struct akis_builder akis_builder;

typedef struct akis_reader {
    akis_report *report;
    const char *file;
    size_t faults;
    aw_arena scratch;
} akis_reader;

typedef struct akis_node {
    akis_reader *reader;
    akis_value *value; /* null if absent. */
    const char *path;
} akis_node;

akis_node akis_node_top(akis_reader *reader, akis_doc *doc);
akis_node akis_member(akis_node object, const char *name);
akis_node akis_required(akis_node object, const char *name);

/* An array of `*count` nodes, in the reader's scratch memory. */
akis_node *akis_node_items(akis_node array, size_t *count);

void akis_note(akis_node node, akis_severity severity, const char *format, ...) AW_PRINTF(3, 4);
#define akis_fault(node, ...) akis_note(node, AKIS_FAULT, __VA_ARGS__)

/* Refuses the members of `unsupported` that hold anything, and warns of those in neither list. */
void akis_check_members(akis_node object, const char *known, const char *unsupported);

bool akis_node_is_object(akis_node node);
const char *akis_node_string(akis_node node);
const char *akis_node_key(akis_node node, size_t max_bytes);
bool akis_node_bool(akis_node node);
int64_t akis_node_int(akis_node node, int64_t least, int64_t most, int64_t otherwise);

/* The place of the value among the space-separated `names`. An enum may also be that number. */
int akis_node_word(akis_node node, const char *names, int otherwise);
int akis_node_enum(akis_node node, const char *names, int otherwise);
