/* Lists of instances, as the store runs them. */
#pragma once

typedef struct akis_store_queries akis_store_queries; /* PLACEHOLDER */
