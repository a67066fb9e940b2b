#include "base/error.h"

akis_error_kind akis_error_kind_of(int status)
{
    static const akis_error_kind kinds[] = {
#define X(name, http_status, code) [name] = {http_status, code},
        AKIS_ERRORS(X)
#undef X
    };
    return kinds[status > 0 ? status : AKIS_OVERLOADED];
}
