/* A doubly linked list whose links live inside its items. Ready when zeroed. */
#pragma once

#include <stddef.h>

typedef struct aw_link {
    struct aw_link *previous, *next;
} aw_link;

typedef struct aw_list {
    aw_link *first, *last;
} aw_list;

/* The body may remove `link`, but no other. */
#define AW_LIST_EACH(link, list)                                                                   \
    for (aw_link * (link) = (list)->first, *link##_next;                                           \
         (link) && (link##_next = (link)->next, 1); (link) = link##_next)

static inline void aw_list_append(aw_list *list, aw_link *link)
{
    *link = (aw_link){.previous = list->last};
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
}

static inline void aw_list_remove(aw_list *list, aw_link *link)
{
    *(link->previous ? &link->previous->next : &list->first) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
    *link = (aw_link){};
}

/* Removes and returns the first link, or null. */
static inline aw_link *aw_list_shift(aw_list *list)
{
    aw_link *link = list->first;
    if (link) {
        list->first = link->next;
        *(link->next ? &link->next->previous : &list->last) = nullptr;
        link->next = nullptr;
    }
    return link;
}
