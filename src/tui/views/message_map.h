/* The message profile of view 5: a row for each sender and a column for each receiver. */
#pragma once

#include "timeline/recorded.h"
#include "tui/term/canvas.h"
#include "tui/widgets/actions.h"

/* Zeroed, it has no profile. Free that with message_profile_free. */
struct message_map {
    struct message_profile profile;
    bool by_bytes;
    uint32_t sender, receiver; /* the cursor, as a bucket of the profile */
    uint32_t joined;           /* buckets on a cell's side, as last drawn */
};

/* The columns and rows that it can use, if it may have up to `most`. */
int message_map_width(const struct message_map *map, int most);
int message_map_height(const struct message_map *map, int most);

/* Joins neighbouring buckets until it fits. */
void message_map_draw(struct message_map *map, struct box box, bool has_cursor);

/* These need a profile. The first returns false for any action but a movement. */
bool message_map_move(struct message_map *map, enum action action);
uint32_t message_map_sender(const struct message_map *map);

/* Appends the cursor's cell: "rank 2 to rank 3: 1000 messages, 8.0 kB". */
void message_map_describe(struct buffer *out, const struct message_map *map);
