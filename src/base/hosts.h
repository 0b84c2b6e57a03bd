/* This host's name and addresses, and sets of hosts. */
#pragma once

#include "base/array.h"
#include "base/map.h"

const char *this_host(void);
bool host_is_local(const char *host);

/* This host's addresses as numbers: all, or those that others could call. The caller frees. */
string_list host_addresses(bool for_others);

/* False for a name that a remote shell could take for an option or for more than one word. */
bool host_is_valid(const char *host);

/* A host is in it once, by whichever of its names. Its index never changes. Zeroed, it is empty. */
struct host_set {
    string_list names;
    struct map index;
};

/* Returns the host's index, adding it if it is new. */
uint32_t host_set_add(struct host_set *set, const char *name);

/* The index of a host, by its short or its full name; -1 if it is not there. */
int64_t host_set_find(const struct host_set *set, const char *name);
void host_set_free(struct host_set *set);
