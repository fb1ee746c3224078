#include "http/queue.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    LEAST_CAPACITY = 1024,
};

static size_t memory;

size_t queues_memory(void)
{
    return memory;
}

void queue_clear(struct queue *queue)
{
    memory -= queue->capacity;
    free(queue->data);
    *queue = (struct queue){0};
}

char *queue_reserve(struct queue *queue, size_t size)
{
    if (queue->data && size <= queue->capacity - queue->end)
        return queue->data + queue->end;
    size_t length = queue_length(queue), capacity = MAX(2 * length + size, LEAST_CAPACITY);
    char *data = malloc(capacity);
    if (!data)
        out_of_memory();
    memcpy(data, queue_front(queue), length);
    queue_clear(queue);
    memory += capacity;
    *queue = (struct queue){data, 0, length, capacity};
    return data + length;
}

void queue_grow(struct queue *queue, size_t size)
{
    queue->end += size;
    queue_drop(queue, 0);
}

void queue_add(struct queue *queue, const void *bytes, size_t size)
{
    if (!size)
        return;
    memcpy(queue_reserve(queue, size), bytes, size);
    queue->end += size;
}

void queue_add_text(struct queue *queue, const char *text)
{
    queue_add(queue, text, strlen(text));
}

void queue_drop(struct queue *queue, size_t size)
{
    queue->start += size;
    if (queue->start == queue->end)
        queue_clear(queue);
}

void queue_move(struct queue *to, struct queue *from, size_t size)
{
    if (!to->data && size == queue_length(from)) {
        *to = *from;
        *from = (struct queue){0};
        return;
    }
    queue_add(to, queue_front(from), size);
    queue_drop(from, size);
}
