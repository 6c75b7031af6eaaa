/* Runs compiled code, and turns whatever stops it into a fault record. */
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "pool.h"
#include "threads.h"

enum { STACK_BYTES = 64 << 20, STACK_FENCE_BYTES = 64 << 20, HANDLER_STACK_BYTES = 1 << 17, TICK_MS = 10 };
/* What the thread itself and the calls into this library may take. */
enum { OWN_STACK_BYTES = 32 << 10 };

struct run_state state;
_Alignas(ALIGNMENT) char mlirguard_scratch[SLOTS][SCRATCH_BYTES];
volatile int in_bulk_work;

static const int FATAL_SIGNALS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
enum { FATAL_COUNT = sizeof FATAL_SIGNALS / sizeof *FATAL_SIGNALS };

static _Thread_local sigjmp_buf *way_out;
static char *stack_fence;
static size_t stack_bytes;

bool note_fault(struct fault fault, const struct buffer *buffer) {
  if (is_ignored((enum fault_kind)fault.kind)) return false;
  if (buffer) {
    fault.origin = buffer->site;
    fault.bytes = buffer->bytes;
  }
  /* The last slot goes to the latest fault, which may be the one that ends the run. */
  if (state.fault_count == MAX_FAULTS) --state.fault_count;
  state.faults[state.fault_count++] = fault;
  return true;
}

static _Noreturn void stop(void) {
  /* A thread that the code itself started has nowhere to return to. */
  if (!way_out) abort();
  siglongjmp(*way_out, 1);
}

void raise_fault(struct fault fault, const struct buffer *buffer) {
  fault.site = state.site;
  if (note_fault(fault, buffer)) stop();
}

void stop_with(struct fault fault) {
  raise_fault(fault, NULL);
  stop();
}

void mlirguard_trap(int64_t site) {
  state.site = site;
  raise_fault((struct fault){.kind = TRAP}, NULL);
}

int64_t mlirguard_reversed(void) { return state.settings.reversed; }

static void on_fatal_signal(int number, siginfo_t *info, void *context) {
  (void)context;
  if (!way_out) {
    signal(number, SIG_DFL);
    raise(number);
    return;
  }
  char *address = info->si_addr;
  bool is_in_fence = (uintptr_t)address - (uintptr_t)stack_fence < STACK_FENCE_BYTES;
  if (is_in_fence && state.settings.fenced) state.stack_peak = (int64_t)stack_bytes;
  if (number == SIGSEGV && (is_in_fence || overflows_a_thread(address)))
    stop_with((struct fault){.kind = STACK_OVERFLOW});
  struct buffer *buffer = number == SIGSEGV ? buffer_near(address) : NULL;
  if (buffer && !buffer->live)
    raise_fault((struct fault){.kind = USE_AFTER_FREE, .related = buffer->freed_at, .values = {-1}}, buffer);
  else if (buffer)
    raise_fault((struct fault){.kind = OUT_OF_BOUNDS, .values = {address - buffer->data, 0, -1}}, buffer);
  stop_with((struct fault){.kind = SIGNAL, .values = {number, (int64_t)address}});
}

static void on_tick(int number) {
  if (in_bulk_work || (state.milliseconds_spent += TICK_MS) < state.settings.patience) return;
  signal(number, SIG_DFL);
  raise(number);
}

static void set_ticks(int milliseconds) {
  struct timeval every = {.tv_usec = milliseconds * 1000};
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){every, every}, NULL);
}

struct call {
  void (*entry)(void *);
  void *arguments;
  volatile bool finished;
};

static void *call_on_thread(void *pointer) {
  static char handler_stack[HANDLER_STACK_BYTES];
  struct call *call = pointer;
  sigjmp_buf here;
  stack_t previous;
  sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, &previous);
  if (sigsetjmp(here, 1) == 0) {
    way_out = &here;
    call->entry(call->arguments);
    finish_tasks();
    call->finished = true;
  }
  way_out = NULL;
  hand_over_pooled_buffers();
  sigaltstack(&previous, NULL);
  return NULL;
}

/* Code with no checks has its allocas on the real stack, where the deepest page that it touched tells. */
static void measure_stack(void) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE), pages = stack_bytes / page, unused = 0;
  unsigned char *touched = malloc(pages);
  if (touched && mincore(stack_fence + STACK_FENCE_BYTES, stack_bytes, touched) == 0) {
    while (unused < pages && !(touched[unused] & 1)) ++unused;
    int64_t taken = (int64_t)((pages - unused) * page) - OWN_STACK_BYTES;
    if (taken > state.stack_peak) state.stack_peak = taken;
  }
  free(touched);
}

static bool call_on_own_stack(struct call *call) {
  /* The fence is wide because one frame with a large array can step over a page. */
  if (!stack_fence) {
    stack_bytes = round_up((size_t)state.settings.stack_limit + STACK_BYTES / 2, STACK_BYTES);
    if (!(stack_fence = map_pages(STACK_FENCE_BYTES + stack_bytes))) return false;
    if (state.settings.fenced) madvise(stack_fence, STACK_FENCE_BYTES + stack_bytes, MADV_NOHUGEPAGE);
    mprotect(stack_fence, STACK_FENCE_BYTES, PROT_NONE);
  }
  pthread_t thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack_fence + STACK_FENCE_BYTES, stack_bytes);
  bool started = pthread_create(&thread, &attributes, call_on_thread, call) == 0;
  if (started) pthread_join(thread, NULL);
  pthread_attr_destroy(&attributes);
  if (state.settings.fenced) measure_stack();
  return started;
}

bool mlirguard_run(void (*entry)(void *), void *arguments) {
  struct sigaction before[FATAL_COUNT];
  struct sigaction fatal = {.sa_sigaction = on_fatal_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  for (int i = 0; i < FATAL_COUNT; ++i) sigaction(FATAL_SIGNALS[i], &fatal, &before[i]);
  if (state.settings.patience) {
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART | SA_ONSTACK},
              NULL);
    set_ticks(TICK_MS);
  }
  struct call call = {entry, arguments, false};
  if (!call_on_own_stack(&call))
    note_fault((struct fault){.kind = OUT_OF_MEMORY, .values = {STACK_BYTES}}, NULL);
  if (state.settings.patience) set_ticks(0);
  for (int i = 0; i < FATAL_COUNT; ++i) sigaction(FATAL_SIGNALS[i], &before[i], NULL);
  fflush(stdout);
  return call.finished;
}

void mlirguard_reset(void) {
  forget_buffers();
  forget_threads();
  if (state.printed) munmap(state.printed, (size_t)state.settings.output_limit);
  state = (struct run_state){0};
}
