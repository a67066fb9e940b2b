#include "store/postgres_array.h"

#include <endian.h>

/* Every number is big-endian. Each element follows its size, which is -1 for a null. */
typedef struct {
    uint32_t dimensions, may_have_nulls, type, count, first_index;
} header;

void akis_array_add(aw_buf *array, aw_value value)
{
    if (!array->size)
        aw_buf_add(array, (aw_str){(const char *)&(header){}, sizeof(header)});
    uint64_t integer = htobe64((uint64_t)value.integer);
    aw_str bytes =
        value.type == AW_VALUE_INT ? (aw_str){(const char *)&integer, sizeof integer} : value.bytes;
    uint32_t size = value.type == AW_VALUE_NULL ? UINT32_MAX : htobe32((uint32_t)bytes.size);
    aw_buf_add(array, (aw_str){(const char *)&size, sizeof size});
    if (value.type != AW_VALUE_NULL)
        aw_buf_add(array, bytes);
}

aw_value akis_array_finish(aw_buf *array, akis_element type, size_t count)
{
    uint32_t one = htobe32(1);
    header head = {one, one, htobe32(type), htobe32((uint32_t)count), one};
    memcpy(array->data, &head, sizeof head);
    return aw_blob(array->data, array->size);
}
