// libSystem and IOKit. Structures are declared as in Apple's headers, so that the compiler,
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
  if (host != 7 || flavor != 4 || *words < sizeof *info / 4) return 4;
  uint32_t gib = GIB / PAGE;
  *info = (VMStatistics){.internal = 20 * gib, .purgeable = gib, .wired = 4 * gib, .compressor = 2 * gib, .external = 30 * gib};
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

enum { ITERATOR = 100, OTHER_SERVICE, SMC_SERVICE, CONNECTION };
static uint32_t last_service;

Object *IOServiceMatching(const char *class_name) { return string(class_name); }

int IOServiceGetMatchingServices(uint32_t port, Object *matching, uint32_t *iterator) {
  int found = valid(matching, STRING) && !strcmp(matching->bytes, "AppleSMC") && setting("smc");
  int gpu = valid(matching, STRING) && !strcmp(matching->bytes, "AGXAccelerator") && setting("agx");
  CFRelease(matching);
  if (gpu) return gpus_given = 0, *iterator = GPU_ITERATOR, hold(1);
  last_service = *iterator = found ? ITERATOR : 0;
  return hold(found);
}

uint32_t IOIteratorNext(uint32_t iterator) {
  if (iterator >= GPU_ITERATOR) return next_of_gpu(iterator);
  return last_service < SMC_SERVICE ? (hold(1), ++last_service) : 0;
}

int IOObjectRelease(uint32_t object) { return hold(-1); }
int IOServiceClose(uint32_t connection) { return hold(-1); }

int IORegistryEntryGetName(uint32_t entry, char *name) {
  strcpy(name, entry == SMC_SERVICE ? "AppleSMCKeysEndpoint" : "AppleSMCInterface");
  return 0;
}

int IOServiceOpen(uint32_t service, uint32_t task, uint32_t type, uint32_t *connection) {
  if (service != SMC_SERVICE || task != 8) return -1;
  *connection = CONNECTION;
  return hold(1);
}

typedef struct {
  uint32_t key;
  struct { uint8_t major, minor, build, reserved; uint16_t release; } version;
  struct { uint16_t version, length; uint32_t cpu, gpu, memory; } limits;
  struct { uint32_t size, type; uint8_t attributes; } info;
  uint8_t result, status, command;
  uint32_t index;
  uint8_t data[32];
} SMCMessage;

static uint32_t four(const char *s) { return s[0] << 24 | s[1] << 16 | s[2] << 8 | s[3]; }

int IOConnectCallStructMethod(uint32_t connection, uint32_t selector, SMCMessage *in, size_t in_size, SMCMessage *out, size_t *out_size) {
  static const struct { const char *key, *type; float value; } keys[] = {
      {"#KEY", "ui32"},        {"PSTR", "flt ", 99},   {"Te05", "flt ", 48}, {"Tg05", "flt ", 5},
      {"Tg0D", "flt ", 71.5},  {"Tp01", "flt ", 62.5}, {"Tp05", "flt ", 400}, {"Tp09", "ui32", 120},
  };
  const uint32_t count = sizeof keys / sizeof *keys;
  if (connection != CONNECTION || selector != 2 || in_size != sizeof *in || *out_size != sizeof *out) return misuse("malformed SMC call"), -1;
  if (in->command != 5 && in->command != 8 && in->command != 9) return misuse("SMC command other than reading"), -1;
  *out = (SMCMessage){.result = 132};
  for (uint32_t i = 0; i < count; i++) {
    if (in->command == 8 ? in->index != i : in->key != four(keys[i].key)) continue;
    *out = (SMCMessage){.key = four(keys[i].key), .info = {4, four(keys[i].type)}};
    if (in->command != 5 || in->info.size != 4) break;
    if (i == 0) out->data[3] = count;
    else memcpy(out->data, &keys[i].value, 4);
  }
  return 0;
}
