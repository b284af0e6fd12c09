// Stands in for NVIDIA's management library: identical GPUs that draw a constant power.
#include "standin.h"

static Setting *all_settings(void) {
  static Setting settings[] = {
      {"gpus", 1},      {"watts", 0},
      {"reasons", 1},   // the mask of clock event reasons
      {"init_code", 0}, {"energy_code", 0}, {"power_code", 0},  // what those calls return
      {"processes", 0},  // how many hold 5 GiB on each GPU, with ids from 1000
      {"busy_pid", 0},  {"busy_percent", 0}, {"utilization_code", 0},
      {NULL, 0},
  };
  return settings;
}

#define GIB (1ULL << 30)
#define FIRST_HANDLE 0x7f0000001000ULL  // beyond 32 bits, as a pointer is

typedef uint64_t Device;
typedef struct { unsigned long long total, free, used; } Memory;
typedef struct { unsigned gpu, memory; } Utilization;
typedef struct { unsigned pid; unsigned long long bytes; unsigned gpu_instance, compute_instance; } Process;

static int check(Device d) {
  if (live <= 0) return misuse("call outside a session"), 1;
  if (d < FIRST_HANDLE || d >= FIRST_HANDLE + setting("gpus")) return misuse("unknown device"), 2;
  return 0;
}

int nvmlInit_v2(void) { return setting("init_code") ? setting("init_code") : hold(1); }
int nvmlShutdown(void) { return live-- > 0 ? 0 : (misuse("shutdown outside a session"), 1); }

const char *nvmlErrorString(int code) {
  return code == 15 ? "GPU is lost" : code == 18 ? "Driver/library version mismatch" : "Unknown Error";
}

int nvmlDeviceGetCount_v2(unsigned *count) { return *count = setting("gpus"), 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned i, Device *d) { return check(*d = FIRST_HANDLE + i); }
int nvmlDeviceGetName(Device d, char *name, unsigned size) { return snprintf(name, size, "Stand-in GPU"), check(d); }
int nvmlDeviceGetTemperature(Device d, int thermometer, unsigned *celsius) { return *celsius = 66, thermometer ? 2 : check(d); }
int nvmlDeviceGetClockInfo(Device d, int kind, unsigned *megahertz) { return *megahertz = kind == 1 ? 1200 : 9000, check(d); }
int nvmlDeviceGetMemoryInfo(Device d, Memory *m) { return *m = (Memory){24 * GIB, 18 * GIB, 6 * GIB}, check(d); }
int nvmlDeviceGetUtilizationRates(Device d, Utilization *u) { return *u = (Utilization){75, 30}, check(d); }

// Only the older name, so that the binding's second choice is exercised.
int nvmlDeviceGetCurrentClocksThrottleReasons(Device d, unsigned long long *mask) { return *mask = setting("reasons"), check(d); }

int nvmlDeviceGetTotalEnergyConsumption(Device d, unsigned long long *millijoules) {
  if (setting("energy_code")) return setting("energy_code");
  return *millijoules = (1ULL << 33) + setting("watts") * uptime() * 1e3, check(d);
}

int nvmlDeviceGetPowerUsage(Device d, unsigned *milliwatts) {
  if (setting("power_code")) return setting("power_code");
  return *milliwatts = setting("watts") * 1e3, check(d);
}

int nvmlDeviceGetComputeRunningProcesses_v3(Device d, unsigned *count, Process *list) {
  unsigned room = *count;
  *count = setting("processes");
  if (room < *count) return 7;
  for (unsigned i = 0; i < *count; i++) list[i] = (Process){1000 + i, 5 * GIB, -1, -1};
  return check(d);
}

// The first compute process again, and one whose memory is unknown.
int nvmlDeviceGetGraphicsRunningProcesses_v3(Device d, unsigned *count, Process *list) {
  if (*count < 2) return *count = 2, 7;
  list[0] = (Process){999, -1ULL};
  list[1] = (Process){1000, 5 * GIB};
  return *count = setting("processes") ? 2 : 1, check(d);
}

typedef struct { unsigned pid; unsigned long long microseconds; unsigned sm, memory, encoder, decoder; } Sample;

// Only the first GPU is used: by "busy_pid", and by as many idle processes as "processes" says.
int nvmlDeviceGetProcessUtilization(Device d, Sample *list, unsigned *count, unsigned long long after) {
  if (after < 9e14 || after > 9e15) misuse("timestamp that is not in microseconds since 1970");
  if (setting("utilization_code")) return setting("utilization_code");
  if (d != FIRST_HANDLE || !setting("busy_pid")) return 6;
  unsigned room = *count;
  *count = 1 + setting("processes");
  if (room < *count) return 7;
  for (unsigned i = 1; i < *count; i++) list[i] = (Sample){999 + i, after + 1};
  list[0] = (Sample){setting("busy_pid"), after + 1, setting("busy_percent"), 7, 8, 9};
  return check(d);
}
