/* Logical threads in a fixed schedule, what orders their accesses, and the search for races.
 *
 * All of them share one thread of the host, and one runs until it waits. A clock ticks whenever the order
 * forks or joins, so the accesses of one *moment* have the same place in it. A thread's *past* is the set
 * of moments that happen before its present. A race is an access to an element whose last access is not
 * in that set. */
#ifndef MLIRGUARD_THREADS_H
#define MLIRGUARD_THREADS_H

#include "runtime.h"

/* ---- Order (order.c) ---- */

enum { MAX_SPANS = 64, MAX_LEVELS = 8 };

/* Sorted spans that do not touch. A join fills the holes that a fork left, so there are few. */
struct past {
  int count;
  struct span {
    moment first, last;
  } spans[MAX_SPANS];
};

/* An iteration, a thread of a team or a task, by the op that starts it. */
struct place {
  int64_t site, rank, indices[MAX_LOOPS];
};

struct level {
  struct level *outer;
  struct place place;
  /* For a loop: its threads take turns with its iterations, each in order on its own buffers. */
  bool is_loop, is_shared;
  moment started;
  struct past before, after;
};

struct strand {
  struct past past;
  struct level *level;
};

extern moment now;
/* No other iteration or thread can reach a buffer that was born at this moment or later. */
extern moment private_since;
/* That of the logical thread that is running. */
extern struct strand *strand;

static inline bool is_in(const struct past *past, moment when) {
  for (int i = past->count - 1; i >= 0; --i)
    if (when >= past->spans[i].first) return when <= past->spans[i].last;
  return false;
}

void copy_past(struct past *to, const struct past *from);
void join_past(struct past *into, const struct past *other);
/* Begin a new moment. It must follow each change of `strand`, and each time its past is handed to another. */
void tick(void);
void forget_order(void);
/* Zeroed. Ends the run if there is no room. */
void *zeroed(size_t bytes);

/* A loop whose iterations nothing orders. Facts: is shared. */
EXPORT void mlirguard_begin_loop(int64_t site);
/* Facts: rank, counters. */
EXPORT void mlirguard_next_iteration(int64_t site, ...);
EXPORT void mlirguard_end_loop(void);
/* All that came before an earlier call with this key happens before all that follows this one. */
EXPORT void mlirguard_synchronize(int64_t key);

/* ---- Threads and teams (threads.c) ---- */

struct fiber;
struct team;

struct logical_thread {
  struct strand strand;
  struct level level;
  struct holdings *holdings;
  struct fiber *fiber;
  /* The thread that resumed it, while it runs. */
  struct logical_thread *resumer;
  void (*work)(struct logical_thread *);
  bool is_finished;
  /* NULL for a task. */
  struct team *team;
  int64_t number;
};

/* NULL while the entry's own thread runs. */
extern struct logical_thread *running;
extern bool has_threads;

/* A thread's own pool and stack buffers. */
struct holdings *new_holdings(void);
/* The running thread ends, and must have left its pool empty. */
void end_holdings(int64_t site);

/* It starts from the running thread's past, once it is resumed. */
void prepare_thread(struct logical_thread *thread, int64_t site, void (*work)(struct logical_thread *));
/* Run it until it ends or suspends itself. */
void resume(struct logical_thread *thread);
void suspend(void);
bool overflows_a_thread(const void *address);
void forget_threads(void);

/* What the next team runs: `body` on a copy of the first `bytes` of DATA_SLOT. */
EXPORT void mlirguard_set_body(void (*body)(void *), int64_t bytes);
/* Run a team to its end. Facts: rank, sizes. Threads are numbered with the first dimension fastest. */
EXPORT void mlirguard_run_team(int64_t site, ...);
/* In the innermost team; 0 and 1 outside of any. */
EXPORT int64_t mlirguard_thread_number(void);
EXPORT int64_t mlirguard_team_size(void);
/* Wait until the threads from `first`, `count` of them or up to the team's end, are all at this site.
 * At a BARRIER, what each did before happens before what any does next. An EXCHANGE orders nothing. The
 * threads may also stay away from a LOOSE_EXCHANGE, but that is not simulated.
 * Facts: `meeting_kind`, first, count, and the bytes of DATA_SLOT that the thread shows to the others. */
enum meeting_kind { BARRIER, EXCHANGE, LOOSE_EXCHANGE };
enum { SHOWN_BYTES = 128 };
EXPORT void mlirguard_meet(int64_t site, ...);
/* Put into DATA_SLOT what a thread showed at the last meeting; the caller's own if there is no such thread. */
EXPORT void mlirguard_fetch(int64_t thread);
/* The size of a team or of a pool of workers that the module leaves open. */
EXPORT int64_t mlirguard_default_team_size(void);

/* ---- Tasks (tasks.c), behind the functions of MLIR's async runtime ---- */

extern bool has_tasks;
/* Set while the tasks run that the entry left behind. */
extern bool has_returned;

/* Run what the entry left behind. */
void finish_tasks(void);
void forget_tasks(void);
/* A coroutine's frame is the runtime's, and no buffer. */
EXPORT void *mlirguard_new_frame(int64_t alignment, int64_t bytes);
EXPORT void mlirguard_free_frame(void *frame);

/* ---- Races (shadow.c, nest_races.c) ---- */

/* For the later and the earlier access of the race: the places around it, from the innermost.
 * The earlier one's are known only in a second run, with `settings.recalled` set to its moment. */
struct whereabouts {
  int64_t count;
  struct place places[MAX_LEVELS];
};

EXPORT extern struct whereabouts mlirguard_whereabouts[2];

/* For each site, in `settings.watched`. An atomic access counts as a read. */
enum watch { UNWATCHED, PLAIN, ATOMIC };

/* Note an access of the current site that has passed its guard. */
void touch(struct buffer *buffer, const char *address, int64_t bytes, enum access access);
void touch_nest(struct buffer *buffer, const struct nest *nest, const struct walk *walk, int64_t element,
                enum access access);
void touch_view(const struct view *view, enum access access);
/* The buffer's life ends, which must come after each access. */
void end_shadow(struct buffer *buffer);
void forget_shadow(struct buffer *buffer);
/* A run notes its first race and goes on. */
extern bool has_raced;
void note_race(const struct buffer *buffer, const char *address, int64_t element, enum access access,
               int64_t other_site, enum access other_access, moment other_moment);

/* One element of a view that is known to be sound. */
EXPORT void mlirguard_touch_read(int64_t site, struct buffer *buffer, const char *address, int64_t bytes);
EXPORT void mlirguard_touch_write(int64_t site, struct buffer *buffer, const char *address, int64_t bytes);

/* One operand of a linalg op. */
struct operand {
  struct buffer *buffer;
  enum access access;
  int64_t element;
  struct walk walk;
  uintptr_t low, high;
};

/* Look for a race among the op's own iterations. `parallel` has a bit for each loop so marked. */
void find_race_in_nest(const struct nest *nest, uint64_t parallel, const struct operand *operands,
                       int64_t count);
/* True if iterations that differ in a loop that moves the operand never meet in one element. */
bool is_one_to_one(const struct nest *nest, const struct operand *operand);
/* True if each iteration has the two at one address. */
bool are_in_step(const struct nest *nest, const struct operand *one, const struct operand *other);

#endif
