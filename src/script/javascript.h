#pragma once

#include "base/limits.h"
#include "script/script.h"

/* Scripts as ES modules, on QuickJS. `limits` is borrowed for the host's life. */
akis_scripts *akis_javascript_new(const akis_limits *limits);
