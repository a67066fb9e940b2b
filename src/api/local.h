#pragma once

#include "api/api.h"

/* Serves a task's read as the route would a client's, but to the lookup's origin. */
akis_lookup_fn akis_api_look_up;
