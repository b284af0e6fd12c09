// Stands in for the parts of CoreFoundation, IOReport, IOKit and libSystem that the probes call.
// Objects are counted and typed. What would crash a Mac is recorded as misuse.
#include <math.h>
#include <pthread.h>

#include "standin.h"

static Setting *all_settings(void) {
  static Setting settings[] = {
      {"thermal", 0},         // 0 to 4
      {"pressure", 1},        // 1, 2 or 4
      {"battery_seconds", -2},  // -2 on mains
      {"gpu_busy", 0.75},
      {"gpu_clocks", 2},      // how many of the GPU's two working states are in the table of clocks
      {"battery_driver", 1},  {"battery_installed", 1},  // -1: the driver does not say
      {"swap_in_rate", 0},    {"swap_out_rate", 0},      // pages a second, since boot
      {"vm_words", 62},       // the length of the kernel's statistics: 38 on macOS 15
      {"vm_cached", 0},       // 1: the caller has asked too often, and gets a copy of that full length
      {"smc", 1},             // 0: there is none
      {"no_subscription", 0}, {"no_subscribed", 0}, {"no_sample", 0},  // 1: that result is NULL
      {"catch_up", 0},        // seconds between updates of the mJ rails: 1800 on macOS 27
      {"no_stamps", 0},       // 1: channels lack RawElements
      {"agx", 1},             // 0: the registry has no GPU
      {"gpu_pid", 0},         {"gpu_share", 0},  // a process, and its share of the GPU's time since boot
      {"gpu_client_closed", 0}, {"gpu_list_changes", 0},  // 1: the last client is gone, or is missed
      {NULL, 0},
  };
  return settings;
}

#include "corefoundation.h"
#include "ioreport.h"
#include "agx.h"
#include "registry.h"
#include "smc.h"
#include "system.h"
