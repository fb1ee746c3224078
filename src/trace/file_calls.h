/* The system calls that name files, and what each asks of them. */
#pragma once

#include "trace/command.h"
#include "trace/files.h"

void file_calls_list(struct arena *arena, watched_calls *calls);

struct file_observer {
    struct file_record record;
    struct map rows;
    bool used_directory; /* a relative path led to something that was more than looked at */
    bool memory_denied;  /* a task did not let us read its memory */
};

struct file_observer *file_observer_new(struct arena *arena);

/* Notes the task's latest call. Returns false if that is not one of these. */
bool file_observe(struct file_observer *observer, const struct task *task);

/* Notes a path that the task gave some other call. */
void file_observe_path(struct file_observer *observer, const struct task *task, const char *path,
                       enum intent intent);

/* Notes the program that the task has just executed, by a call that was not seen. */
void file_observe_execution(struct file_observer *observer, const struct task *task);
