/* MLIR's async runtime on logical threads. A task runs as late as it may: when something waits for it. */
#include <stdlib.h>

#include "pool.h"
#include "threads.h"

struct coroutine;

/* A token, a value or a group. */
struct future {
  struct future *older, *next_unclaimed;
  int64_t references, dropped_at;
  bool is_group, is_set, is_error;
  struct coroutine *producer;
  struct past past;
  void *storage;
  /* A group is ready once it has `size` members, and all of them are. The first `joined` are in its past. */
  int64_t size, count, joined;
  struct future **members;
};

struct coroutine {
  struct logical_thread thread;
  struct coroutine *older, *newer;
  void *handle;
  void (*next_step)(void *);
  struct future *awaited;
  /* It runs, or waits for a task that it has resumed. */
  bool is_active;
};

bool has_tasks, has_returned;
static struct future *newest_future;
/* A coroutine makes its results, and then asks to be run. */
static struct future *unclaimed;
static struct coroutine *newest_task, *ended_tasks;

static struct coroutine *running_task(void) { return running && !running->team ? (struct coroutine *)running : NULL; }

static struct future *new_future(int64_t references) {
  struct future *future = zeroed(sizeof *future);
  future->older = newest_future;
  future->references = references;
  return newest_future = future;
}

static struct future *used(struct future *future) {
  if (future->references <= 0) raise_fault((struct fault){.kind = DROPPED_FUTURE, .related = future->dropped_at}, NULL);
  return future;
}

static bool is_ready(struct future *future) {
  if (!future->is_group) return future->is_set;
  for (; future->joined < future->count && future->members[future->joined]->is_set; ++future->joined) {
    join_past(&future->past, &future->members[future->joined]->past);
    future->is_error |= future->members[future->joined]->is_error;
  }
  return future->joined == future->count && future->count >= future->size;
}

static bool can_run(struct coroutine *task) {
  return task && !task->is_active && !task->thread.is_finished &&
         (!task->thread.fiber || !task->awaited || is_ready(task->awaited));
}

static void run_task(struct coroutine *task) {
  task->is_active = true;
  resume(&task->thread);
  task->is_active = false;
  if (task->thread.is_finished) {
    *(task->newer ? &task->newer->older : &newest_task) = task->older;
    if (task->older) task->older->newer = task->newer;
    task->older = ended_tasks;
    ended_tasks = task;
  }
}

/* The task that the future waits for if that can run, or else any that can. */
static struct coroutine *choose_task(const struct future *future) {
  if (future && future->is_group) future = future->joined < future->count ? future->members[future->joined] : NULL;
  if (future && can_run(future->producer)) return future->producer;
  struct coroutine *task = newest_task;
  while (task && !can_run(task)) task = task->older;
  return task;
}

static void wait_for(struct future *future) {
  int64_t site = state.site;
  struct coroutine *self = running_task();
  if (self) self->awaited = future;
  while (!is_ready(future)) {
    struct coroutine *task = choose_task(future);
    if (task) {
      run_task(task);
    } else if (self) {
      suspend();
    } else {
      state.site = site;
      stop_with((struct fault){.kind = DEADLOCK});
    }
  }
  if (self) self->awaited = NULL;
  join_past(&strand->past, &future->past);
  tick();
}

static void run_steps(struct logical_thread *thread) {
  struct coroutine *task = (struct coroutine *)thread;
  while (task->next_step) {
    void (*step)(void *) = task->next_step;
    task->next_step = NULL;
    if (task->awaited) wait_for(task->awaited);
    step(task->handle);
  }
}

/* A coroutine stays on one logical thread, and so keeps its pool. */
static void continue_after(struct future *future, void *handle, void (*step)(void *)) {
  static int64_t started;
  struct coroutine *task = running_task();
  if (!task || task->handle != handle || unclaimed) {
    started = has_tasks ? started + 1 : 0;
    has_tasks = true;
    task = zeroed(sizeof *task);
    prepare_thread(&task->thread, state.site, run_steps);
    task->thread.level.place.rank = 1;
    task->thread.level.place.indices[0] = started;
    task->handle = handle;
    if ((task->older = newest_task)) newest_task->newer = task;
    newest_task = task;
    for (; unclaimed; unclaimed = unclaimed->next_unclaimed) unclaimed->producer = task;
    tick();
  }
  task->next_step = step;
  task->awaited = future;
}

void finish_tasks(void) {
  has_returned = has_tasks;
  for (struct coroutine *task; (task = choose_task(NULL));) run_task(task);
  /* A second call may follow without a reset. */
  has_returned = false;
}

void forget_tasks(void) {
  for (struct future *older; newest_future; newest_future = older) {
    older = newest_future->older;
    free(newest_future->storage);
    free(newest_future->members);
    free(newest_future);
  }
  for (struct coroutine *older; ended_tasks; ended_tasks = older) {
    older = ended_tasks->older;
    free(ended_tasks);
  }
  newest_task = NULL;
  unclaimed = NULL;
  has_tasks = false;
}

void *mlirguard_new_frame(int64_t alignment, int64_t bytes) {
  void *frame = aligned_alloc((size_t)alignment, (size_t)bytes);
  if (!frame) stop_with((struct fault){.kind = OUT_OF_MEMORY, .values = {bytes}});
  return frame;
}

void mlirguard_free_frame(void *frame) {
  /* The next coroutine may get the same address. */
  if (running_task() && running_task()->handle == frame) running_task()->handle = NULL;
  free(frame);
}

/* ---- What convert-async-to-llvm calls ---- */

EXPORT void mlirAsyncRuntimeAddRef(struct future *future, int64_t count) { used(future)->references += count; }

EXPORT void mlirAsyncRuntimeDropRef(struct future *future, int64_t count) {
  used(future)->references -= count;
  future->dropped_at = state.site;
}

/* One reference is the producer's, until it sets the result. */
EXPORT struct future *mlirAsyncRuntimeCreateToken(void) {
  struct future *token = new_future(2);
  token->next_unclaimed = unclaimed;
  return unclaimed = token;
}

EXPORT struct future *mlirAsyncRuntimeCreateValue(int64_t bytes) {
  struct future *value = mlirAsyncRuntimeCreateToken();
  size_t alignment = bytes > ALIGNMENT ? 4096 : ALIGNMENT;
  value->storage = mlirguard_new_frame((int64_t)alignment, (int64_t)round_up((size_t)bytes + 1, alignment));
  return value;
}

EXPORT struct future *mlirAsyncRuntimeCreateGroup(int64_t size) {
  struct future *group = new_future(1);
  group->is_group = true;
  group->size = size;
  return group;
}

EXPORT int64_t mlirAsyncRuntimeAddTokenToGroup(struct future *token, struct future *group) {
  if (!(used(group)->count & (group->count - 1))) {
    size_t bytes = (size_t)(2 * group->count + 1) * sizeof token;
    if (!(group->members = realloc(group->members, bytes)))
      stop_with((struct fault){.kind = OUT_OF_MEMORY, .values = {(int64_t)bytes}});
  }
  group->members[group->count] = used(token);
  /* The group cannot be ready before this. */
  join_past(&group->past, &strand->past);
  tick();
  return group->count++;
}

static void set(struct future *future, bool is_error) {
  used(future)->is_set = true;
  future->is_error = is_error;
  --future->references;
  copy_past(&future->past, &strand->past);
  tick();
}

EXPORT void mlirAsyncRuntimeEmplaceToken(struct future *token) { set(token, false); }
EXPORT void mlirAsyncRuntimeEmplaceValue(struct future *value) { set(value, false); }
EXPORT void mlirAsyncRuntimeSetTokenError(struct future *token) { set(token, true); }
EXPORT void mlirAsyncRuntimeSetValueError(struct future *value) { set(value, true); }

EXPORT bool mlirAsyncRuntimeIsTokenError(struct future *token) { return used(token)->is_error; }
EXPORT bool mlirAsyncRuntimeIsValueError(struct future *value) { return used(value)->is_error; }
EXPORT bool mlirAsyncRuntimeIsGroupError(struct future *group) { return used(group)->is_error; }

EXPORT void mlirAsyncRuntimeAwaitToken(struct future *token) { wait_for(used(token)); }
EXPORT void mlirAsyncRuntimeAwaitValue(struct future *value) { wait_for(used(value)); }
EXPORT void mlirAsyncRuntimeAwaitAllInGroup(struct future *group) { wait_for(used(group)); }

EXPORT void *mlirAsyncRuntimeGetValueStorage(struct future *value) { return used(value)->storage; }

EXPORT void mlirAsyncRuntimeExecute(void *handle, void (*step)(void *)) { continue_after(NULL, handle, step); }

EXPORT void mlirAsyncRuntimeAwaitTokenAndExecute(struct future *token, void *handle, void (*step)(void *)) {
  continue_after(used(token), handle, step);
}

EXPORT void mlirAsyncRuntimeAwaitValueAndExecute(struct future *value, void *handle, void (*step)(void *)) {
  continue_after(used(value), handle, step);
}

EXPORT void mlirAsyncRuntimeAwaitAllInGroupAndExecute(struct future *group, void *handle,
                                                      void (*step)(void *)) {
  continue_after(used(group), handle, step);
}

/* So spelt in MLIR. */
EXPORT int64_t mlirAsyncRuntimGetNumWorkerThreads(void) { return mlirguard_default_team_size(); }
