/* From what was done to files to the `read` and `write` lists that allow it. */
#pragma once

#include "learn/files.h"
#include "learn/lesson.h"

struct folding {
    unsigned least;       /* so many entries of one folder become the folder; 0 for never */
    string_list prefixes; /* folders that stand for whatever is read in them; without links */
};

/* What the caller's directory will be to a job. */
enum start {
    START_ABSENT,
    START_ON_THE_WAY, /* there, but a job starts in it only if program.cwd says so */
    START_GRANTED,
};

enum start grants_learn(struct lesson *lesson, const struct terrain *terrain,
                        const struct file_record *record, const struct folding *folding);

/* `path`, which is absolute, as the profile is to have it. */
const char *grants_spell(const struct lesson *lesson, const struct terrain *terrain,
                         const char *path);

/* The rest is shared by the steps of grants_learn. */

struct wish {
    const char *path;     /* without links */
    const char *spelling; /* through a link that must be made again; NULL for the path itself */
    bool writable, is_folder;
    bool given;   /* by the profile that is added to */
    bool by_name; /* a grant of a folder around it would not do */
};
typedef VECTOR(struct wish *) wish_list;

struct planner {
    struct arena *arena;
    struct lesson *lesson;
    const struct terrain *terrain;
    const struct file_record *record;
    struct map granted;    /* wishes by path: the given ones, and once settled the new ones */
    struct map denied;     /* by the given profile, or as a secret of the project; each with why */
    struct map on_the_way; /* the folders above wishes, which a job has even without a grant */
    struct map links;      /* that a job will have */
    struct map temporary;  /* entries of /tmp that the command makes for itself */
    wish_list wishes;
    string_list secrets; /* those of the project that a new grant must not open */
};

/* As in a job, the nearest grant decides. */
bool planner_covers(const struct planner *planner, const char *path, bool writable);
void planner_mark_way_to(struct planner *planner, const char *path);
/* Returns NULL if `path` is gone by now. */
struct wish *planner_wish(struct planner *planner, const char *path, bool writable);

/* Makes a wish for each use that needs one, or a finding where it may not be granted. */
void planner_read_uses(struct planner *planner);

/* Leaves only the wishes that no other makes needless, each folder before what is in it. */
void planner_settle(struct planner *planner);

void planner_fold(struct planner *planner, const struct folding *folding);

/* Spells or adds wishes so that a job has the links that the command followed. */
void planner_keep_links(struct planner *planner);
void planner_mark_links(struct planner *planner, const struct resolution *at);
