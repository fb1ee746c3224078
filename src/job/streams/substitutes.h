/* The two kinds of substitute. Each is made for the streams of its kind that have no twin. */
#pragma once

#include "job/streams/streams.h"

static inline bool stream_needs(const struct stream *stream, enum substitute_kind kind)
{
    return stream->kind == kind && !stream->twin;
}

MUST_USE int streams_reopen(struct streams *streams, struct error *err);

MUST_USE int copier_start(struct streams *streams, struct arena *arena, struct error *err);
/* Waits until what is in the pipes is in the files. Fails if a write has. */
MUST_USE int copier_finish(struct streams *streams, struct error *err);
