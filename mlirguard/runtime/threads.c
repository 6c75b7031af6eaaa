/* Logical threads, each on a stack of its own, and teams of them that meet at barriers. */
#define _GNU_SOURCE
#include "threads.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "pool.h"

enum { STACK_BYTES = 8 << 20, FENCE_BYTES = 8 << 20, MOST_THREADS = 1 << 14 };

/* It serves one thread after another. swapcontext makes a system call, so it only starts one. */
struct fiber {
  jmp_buf inside, outside;
  char *fence;
  struct holdings *holdings;
  struct fiber *next_idle;
};

struct logical_thread *running;
bool has_threads;
static struct fiber *idle;

static void serve(void) {
  for (;;) {
    running->work(running);
    end_holdings(running->level.place.site);
    running->is_finished = true;
    suspend();
  }
}

static _Noreturn void start_fiber(struct fiber *fiber) {
  if (!(fiber->fence = map_pages(FENCE_BYTES + STACK_BYTES)))
    stop_with((struct fault){.kind = OUT_OF_MEMORY, .values = {STACK_BYTES}});
  mprotect(fiber->fence, FENCE_BYTES, PROT_NONE);
  madvise(fiber->fence + FENCE_BYTES, STACK_BYTES, MADV_NOHUGEPAGE);
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = (stack_t){.ss_sp = fiber->fence + FENCE_BYTES, .ss_size = STACK_BYTES};
  makecontext(&context, serve, 0);
  setcontext(&context);
  abort();
}

static __attribute__((noinline)) void switch_to(struct fiber *fiber) {
  if (_setjmp(fiber->outside)) return;
  if (!fiber->fence) start_fiber(fiber);
  _longjmp(fiber->inside, 1);
}

void suspend(void) {
  if (!_setjmp(running->fiber->inside)) _longjmp(running->fiber->outside, 1);
}

void prepare_thread(struct logical_thread *thread, int64_t site, void (*work)(struct logical_thread *)) {
  has_threads = true;
  thread->work = work;
  thread->level.place.site = site;
  thread->strand.level = &thread->level;
  copy_past(&thread->strand.past, &strand->past);
}

void resume(struct logical_thread *thread) {
  if (!thread->fiber) {
    thread->fiber = idle ? idle : zeroed(sizeof *idle);
    idle = thread->fiber->next_idle;
    if (!thread->fiber->holdings) thread->fiber->holdings = new_holdings();
    thread->holdings = thread->fiber->holdings;
  }
  struct strand *outer = strand;
  thread->resumer = running;
  running = thread;
  strand = &thread->strand;
  tick();
  switch_to(thread->fiber);
  if (thread->is_finished) {
    thread->fiber->next_idle = idle;
    idle = thread->fiber;
  }
  running = thread->resumer;
  strand = outer;
}

bool overflows_a_thread(const void *address) {
  return running && (uintptr_t)address - (uintptr_t)running->fiber->fence < FENCE_BYTES;
}

void forget_threads(void) {
  forget_tasks();
  forget_order();
  has_threads = false;
}

/* ---- Teams ---- */

struct meeting {
  int64_t site, kind, first, count, bytes;
};

struct member {
  struct logical_thread thread;
  /* Its site is 0 unless the thread waits. */
  struct meeting meeting;
  /* It may make its next offer before the others have fetched this one. */
  char offered[SHOWN_BYTES], shown[SHOWN_BYTES];
};

struct team {
  void (*body)(void *);
  void *captured;
  int64_t size;
  struct member *members;
};

static struct team next_team;

void mlirguard_set_body(void (*body)(void *), int64_t bytes) {
  next_team.body = body;
  next_team.captured = memcpy(zeroed((size_t)bytes), mlirguard_scratch[DATA_SLOT], (size_t)bytes);
}

int64_t mlirguard_thread_number(void) { return running && running->team ? running->number : 0; }

int64_t mlirguard_team_size(void) { return running && running->team ? running->team->size : 1; }

/* The second size shows what depends on the first. */
int64_t mlirguard_default_team_size(void) { return state.settings.reversed ? 3 : 4; }

void mlirguard_meet(int64_t site, ...) {
  if (!running || !running->team) return;
  struct member *self = &running->team->members[running->number];
  struct meeting *meeting = &self->meeting;
  va_list dynamic;
  va_start(dynamic, site);
  struct facts facts = facts_of(site, &dynamic);
  meeting->site = site;
  meeting->kind = next_fact(&facts);
  meeting->first = next_fact(&facts);
  meeting->count = next_fact(&facts);
  meeting->bytes = next_fact(&facts);
  va_end(dynamic);
  int64_t left = running->team->size - meeting->first;
  if (meeting->count > left) meeting->count = left;
  memcpy(self->offered, mlirguard_scratch[DATA_SLOT], (size_t)meeting->bytes);
  suspend();
}

void mlirguard_fetch(int64_t thread) {
  if (thread < 0 || thread >= running->team->size) thread = running->number;
  memcpy(mlirguard_scratch[DATA_SLOT], running->team->members[thread].shown, SHOWN_BYTES);
}

/* The first thread that should be at the meeting and is not, or -1. */
static int64_t absent_from(const struct team *team, struct meeting meeting) {
  for (int64_t i = meeting.first; i < meeting.first + meeting.count; ++i)
    if (team->members[i].meeting.site != meeting.site || team->members[i].meeting.count != meeting.count)
      return i;
  return -1;
}

static void dismiss(struct team *team, struct meeting meeting) {
  struct member *first = team->members + meeting.first, *end = first + meeting.count;
  for (struct member *other = first + 1; meeting.kind == BARRIER && other < end; ++other)
    join_past(&first->thread.strand.past, &other->thread.strand.past);
  for (struct member *member = first; member < end; ++member) {
    if (meeting.kind == BARRIER) copy_past(&member->thread.strand.past, &first->thread.strand.past);
    memcpy(member->shown, member->offered, (size_t)meeting.bytes);
    member->meeting.site = 0;
  }
}

/* Each thread waits or has ended. False if all have ended. */
static bool dismiss_meetings(struct team *team) {
  int64_t stuck = -1;
  bool any = false;
  for (int64_t i = 0; i < team->size; ++i) {
    struct meeting meeting = team->members[i].meeting;
    if (meeting.site && i == meeting.first && absent_from(team, meeting) < 0)
      dismiss(team, meeting), any = true;
    else if (meeting.site && stuck < 0)
      stuck = i;
  }
  if (any || stuck < 0) return any;
  struct meeting meeting = team->members[stuck].meeting;
  int64_t absent = absent_from(team, meeting);
  state.site = meeting.site;
  stop_with((struct fault){.kind = meeting.kind == LOOSE_EXCHANGE ? DIVERGENCE : MISSED_BARRIER,
                           .related = absent < 0 ? 0 : team->members[absent].meeting.site,
                           .values = {stuck, absent, team->size}});
}

static void run_body(struct logical_thread *thread) { thread->team->body(thread->team->captured); }

static void form_team(struct team *team, int64_t site, struct facts *facts) {
  int64_t rank = next_fact(facts), sizes[MAX_RANK];
  team->size = 1;
  for (int64_t d = 0; d < rank; ++d) {
    if ((sizes[d] = next_fact(facts)) < 0)
      stop_with((struct fault){.kind = NEGATIVE_SIZE, .values = {sizes[d]}});
    if (sizes[d] > MOST_THREADS || (team->size *= sizes[d]) > MOST_THREADS)
      stop_with((struct fault){.kind = TOO_MANY_THREADS, .values = {MOST_THREADS}});
  }
  team->members = zeroed((size_t)team->size * sizeof *team->members);
  for (int64_t i = 0; i < team->size; ++i) {
    struct logical_thread *thread = &team->members[i].thread;
    prepare_thread(thread, site, run_body);
    thread->team = team;
    thread->number = i;
    thread->level.outer = strand->level;
    thread->level.place.rank = rank;
    for (int64_t d = 0, rest = i; d < rank; rest /= sizes[d++])
      thread->level.place.indices[d] = rest % sizes[d];
  }
}

void mlirguard_run_team(int64_t site, ...) {
  struct team team = next_team;
  va_list dynamic;
  va_start(dynamic, site);
  struct facts facts = facts_of(site, &dynamic);
  form_team(&team, site, &facts);
  va_end(dynamic);
  do {
    for (int64_t i = 0; i < team.size; ++i) {
      struct member *member = &team.members[state.settings.reversed ? team.size - 1 - i : i];
      if (!member->thread.is_finished && !member->meeting.site) resume(&member->thread);
    }
  } while (dismiss_meetings(&team));
  /* Joined in the order in which they ran, the spans merge as they come. */
  for (int64_t i = 0; i < team.size; ++i)
    join_past(&strand->past, &team.members[state.settings.reversed ? team.size - 1 - i : i].thread.strand.past);
  tick();
  free(team.members);
  free(team.captured);
}

EXPORT int omp_get_thread_num(void) { return (int)mlirguard_thread_number(); }

EXPORT int omp_get_num_threads(void) { return (int)mlirguard_team_size(); }

EXPORT int omp_get_max_threads(void) { return (int)mlirguard_default_team_size(); }
