// What both stand-ins share: settings, a clock, and the count of leaks and misuse.
// A library is one C file that includes this once.
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "fault.h"

typedef struct {
  const char *name;
  _Atomic double value;
} Setting;

// Each library's settings, ended by one without a name.
static Setting *all_settings(void);

static atomic_int live;
static _Atomic(const char *) first_misuse;

static void misuse(const char *what) {
  const char *none = NULL;
  atomic_compare_exchange_strong(&first_misuse, &none, what);
}

static Setting *find_setting(const char *name) {
  Setting *s = all_settings();
  while (s->name && strcmp(s->name, name)) s++;
  if (!s->name) misuse("no such setting");
  return s;
}

static double setting(const char *name) { return find_setting(name)->value; }

void standin_set(const char *name, double value) { find_setting(name)->value = value; }

// hold counts things taken, or given back, and returns the code for success.
static int hold(int things) {
  live += things;
  return 0;
}

int standin_live(void) { return live; }

const char *standin_misuse(void) {
  const char *what = atomic_exchange(&first_misuse, NULL);
  return what ? what : "";
}

static int64_t (*test_nanoseconds)(void);

// Replaces the system's clock. Call it before anything reads that.
void standin_set_clock(int64_t (*nanoseconds)(void)) { test_nanoseconds = nanoseconds; }

// Seconds since a boot at least an hour ago, so that counters pass 32 bits.
static double uptime(void) {
  if (test_nanoseconds) return 3600 + test_nanoseconds() / 1e9;
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return 3600 + t.tv_sec + t.tv_nsec / 1e9;
}
