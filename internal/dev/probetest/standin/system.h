// libSystem, and the power supply. Structures are declared as in Apple's headers, so that the compiler,
// and not the binding's author, decides their offsets.
#define GIB (1LL << 30)
#define PAGE 16384

uint64_t mach_absolute_time(void) { return uptime() * TICKS_PER_SECOND; }
int mach_timebase_info(uint32_t *ratio) { return ratio[0] = 125, ratio[1] = 3, 0; }
uint32_t mach_host_self(void) { return 7; }
uint32_t mach_task_self(void) { return 8; }

static int give(void *to, size_t *size, const void *value, size_t length) {
  if (*size < length) return -1;
  memcpy(to, value, *size = length);
  return 0;
}

int sysctlbyname(const char *name, void *to, size_t *size, void *new_value, size_t new_size) {
  if (new_value || new_size) misuse("sysctl written");
  if (!strcmp(name, "machdep.cpu.brand_string")) return give(to, size, "Apple M4 Pro", 13);
  if (!strcmp(name, "kern.osproductversion")) return give(to, size, "26.1", 5);
  if (!strcmp(name, "hw.memsize")) return give(to, size, &(uint64_t){64 * GIB}, 8);
  if (!strcmp(name, "hw.pagesize")) return give(to, size, &(uint64_t){PAGE}, 8);
  if (!strcmp(name, "vm.swapusage")) return give(to, size, (uint64_t[]){8 * GIB, 3 * GIB, 5 * GIB, PAGE}, 32);
  if (!strcmp(name, "kern.memorystatus_vm_pressure_level")) return give(to, size, &(uint32_t){setting("pressure")}, 4);
  return -1;
}

typedef struct {
  uint32_t free, active, inactive, wired;
  uint64_t zero_filled, reactivations, pageins, pageouts, faults, cow_faults, lookups, hits, purges;
  uint32_t purgeable, speculative;
  uint64_t decompressions, compressions, swapins, swapouts;
  uint32_t compressor, throttled, external, internal;
  uint64_t uncompressed;
} VMStatistics;

int host_statistics64(uint32_t host, int flavor, VMStatistics *info, uint32_t *words) {
  uint32_t known = setting("vm_words");
  if (host != 7 || flavor != 4 || *words < sizeof *info / 4) return 4;
  if (*words > known) misuse("more statistics asked for than the kernel knows, which it logs");
  if (setting("vm_cached") && *words < known) return *words = known, -307;
  memset(info, 0xff, *words * 4);
  uint32_t gib = GIB / PAGE;
  *info = (VMStatistics){.internal = 20 * gib, .purgeable = gib, .wired = 4 * gib, .compressor = 2 * gib, .external = 30 * gib,
                         .swapins = setting("swap_in_rate") * uptime(), .swapouts = setting("swap_out_rate") * uptime()};
  return 0;
}

typedef struct {
  uint8_t uuid[16];
  uint64_t user, system, idle_wakeups, interrupt_wakeups, pageins, wired, resident, footprint, start, exit;
  uint64_t child_user, child_system, child_idle_wakeups, child_interrupt_wakeups, child_pageins, child_elapsed;
} Rusage;

// Process 1 is another user's.
int proc_pid_rusage(int pid, int flavor, Rusage *info) {
  if (flavor != 1) misuse("rusage flavor that does not match its buffer");
  if (pid == 1) return -1;
  *info = (Rusage){.resident = 9 * GIB, .footprint = 5 * GIB, .user = 2 * TICKS_PER_SECOND, .system = TICKS_PER_SECOND,
                   .child_user = 30 * TICKS_PER_SECOND, .child_system = 10 * TICKS_PER_SECOND};
  return 0;
}

// As on a Mac, any name registers, and an unknown one reads 0.
uint32_t notify_register_check(const char *name, int *token) {
  *token = strcmp(name, "com.apple.system.thermalpressurelevel") ? 1 : 2;
  return hold(1);
}
uint32_t notify_get_state(int token, uint64_t *state) { return *state = token == 2 ? setting("thermal") : 0, 0; }
uint32_t notify_cancel(int token) { return hold(-1); }

double IOPSGetTimeRemainingEstimate(void) { return setting("battery_seconds"); }
