/* The functions through which lists look into an instance's data. */
#pragma once

#include <aw/db.h>

/* Ends with one that has no name. */
extern const aw_db_function akis_sqlite_functions[];
