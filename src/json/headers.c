#include "json/headers.h"

#include <aw/http.h>

int akis_check_headers(akis_value *headers, aw_error *err)
{
    if (headers && !yyjson_is_obj(headers))
        return aw_fail(err, AW_INVALID, "headers must be an object");
    AKIS_JSON_EACH_MEMBER(name, value, headers) {
        if (yyjson_is_ctn(value) ||
            !aw_header_is_valid(akis_value_str(name), akis_value_text(value)))
            return aw_fail(
                err, AW_INVALID,
                "the header \"%s\" must be one line of text, under a name that HTTP allows",
                yyjson_get_str(name));
    }
    return AW_OK;
}
