/* Bytes that wait their turn. An empty queue holds no memory. Allocation exits if it fails. */
#pragma once

#include "network/http_head.h"

/* Starts as {0}. */
struct queue {
    char *data;
    size_t start, end, capacity;
};

static inline size_t queue_length(const struct queue *queue)
{
    return queue->end - queue->start;
}
/* Valid until the queue is next changed. */
static inline char *queue_front(const struct queue *queue)
{
    return queue->data ? queue->data + queue->start : "";
}

/* Room for so many more bytes. queue_grow then says how many were written there, even if none. */
char *queue_reserve(struct queue *queue, size_t size);
void queue_grow(struct queue *queue, size_t size);

void queue_add(struct queue *queue, const void *bytes, size_t size);
void queue_add_text(struct queue *queue, const char *text);
void queue_move(struct queue *to, struct queue *from, size_t size);
void queue_drop(struct queue *queue, size_t size);
void queue_clear(struct queue *queue);

/* What all queues hold together. */
size_t queues_memory(void);
