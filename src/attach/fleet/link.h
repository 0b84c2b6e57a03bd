/* A link is one process or socket. It has a channel to the agent of each host that it serves.
 * It moves bytes and cuts them into frames; what they mean is up to whoever takes its events. */
#pragma once

#include "attach/child.h"
#include "attach/wire/frame.h"
#include "base/hosts.h"
#include "runtimes/routes/route.h"

enum { NO_HOST = UINT32_MAX };

struct channel {
    struct link *link;
    uint32_t host; /* NO_HOST for a caller that has not said who it is */
    struct buffer in;
    size_t taken; /* of `in`, by the frames returned so far */
    size_t noise; /* bytes skipped before the hello */
    bool heard;   /* its agent has said hello, or has ended */
    bool greeted; /* the owner has accepted its hello, so long frames may come */
    bool closed;
    uint32_t told_job; /* for the owner: what it has sent */
};

/* What epoll hands back for a link's descriptor. */
struct link_source {
    struct link *link;
    bool is_errors;
};

struct link {
    const struct route_type *route; /* NULL for a caller that has not said who it is */
    /* If its agents call back, its channels only stand for the calls that it should cause. */
    enum transport transport;
    bool is_caller; /* a TCP connection, which has no process */
    const struct host_set *hosts;
    struct child child;
    int epoll;
    struct link_source data_source, errors_source;
    struct buffer in, out, messages;
    size_t taken;            /* of `in` */
    struct channel *reading; /* that may hold more frames */
    struct channel *channels;
    uint32_t channel_count, open_count, heard_count;
    int64_t started, last_heard;
    int64_t expires; /* if it is not up by then; once closed, when its process is killed */
    bool up;         /* its agents can be spoken to */
    bool closed, at_end, wants_to_write;
    uint32_t told_job, told_order; /* for the owner: what it has sent to all hosts at once */
};

/* Takes over the child, and adds its descriptors to `epoll`. `served` are indexes into `hosts`, in
 * order. For a caller, `route` and `served` are NULL. */
struct link *link_create(int epoll, const struct route_type *route, struct child child,
                         const struct host_set *hosts, const id_array *served, int64_t timeout);

/* Gives its process until the deadline to end. */
void link_free(struct link *link, int64_t deadline);

/* To one channel or, with NULL, to all. It neither blocks nor fails: trouble comes as an event. */
void link_send(struct link *link, const struct channel *channel, const struct buffer *frames);

/* An empty frame to all, if the link is up. */
void link_broadcast(struct link *link, uint32_t type, uint32_t id);

/* Each says goodbye, and may be repeated. A link closes with its last channel. */
void link_close(struct link *link);
void channel_close(struct channel *channel);

/* Reads and writes what epoll says can be. */
void link_transfer(const struct link_source *source, uint32_t epoll_events);

struct link_event {
    enum {
        LINK_FRAME,
        LINK_COMPLETE,  /* all its hosts have been heard from, and it is now up */
        LINK_CONFIRMED, /* its agents have been started, and will call */
        LINK_EXITED,    /* with `status`, or -1, and `text` from its stderr */
        LINK_BROKEN,    /* `text` says how */
    } kind;
    struct channel *channel; /* NULL if it is about the whole link */
    struct wire_frame frame;
    int status;
    const char *text;
};

/* False once all that was read has been taken. An event lasts until the next call. After
 * LINK_EXITED or LINK_BROKEN, close the channel or the link before calling again. */
bool link_next_event(struct link *link, struct link_event *event);

#define LINK_GARBAGE "the agent sent something that is not ranktree's protocol"
