// The IORegistry. An iterator runs over consecutive entries, and several may be open on different threads.
enum { OTHER_SERVICE = LAST_CLIENT + 1, SMC_SERVICE, OTHER_DEVICE, POWER_MANAGER, BATTERY, FIRST_ITERATOR = 1000, ITERATORS = 64 };

static struct { uint32_t next, last, valid; } iterators[ITERATORS];
static atomic_uint iterators_made;

static int iterate(uint32_t *iterator, uint32_t first, uint32_t last, int stays_valid) {
  uint32_t i = iterators_made++ % ITERATORS;
  iterators[i].next = first, iterators[i].last = last, iterators[i].valid = stays_valid;
  *iterator = FIRST_ITERATOR + i;
  return hold(1);
}

uint32_t IOIteratorNext(uint32_t iterator) {
  uint32_t i = iterator - FIRST_ITERATOR;
  return iterators[i].next <= iterators[i].last ? (hold(1), iterators[i].next++) : 0;
}

int IOIteratorIsValid(uint32_t iterator) { return iterators[iterator - FIRST_ITERATOR].valid; }
int IOObjectRelease(uint32_t object) { return hold(-1); }

Object *IOServiceMatching(const char *class_name) { return string(class_name); }

int IOServiceGetMatchingServices(uint32_t port, Object *matching, uint32_t *iterator) {
  if (!valid(matching, STRING)) return -1;
  *iterator = 0;
  if (!strcmp(matching->bytes, "AppleSMC") && setting("smc")) iterate(iterator, OTHER_SERVICE, SMC_SERVICE, 1);
  if (!strcmp(matching->bytes, "AGXAccelerator") && setting("agx")) iterate(iterator, GPU_SERVICE, GPU_SERVICE, 1);
  if (!strcmp(matching->bytes, "AppleARMIODevice")) iterate(iterator, OTHER_DEVICE, POWER_MANAGER, 1);
  if (!strcmp(matching->bytes, "AppleSmartBattery") && setting("battery_driver")) iterate(iterator, BATTERY, BATTERY, 1);
  CFRelease(matching);
  return 0;
}

int IORegistryEntryGetChildIterator(uint32_t entry, const char *plane, uint32_t *iterator) {
  if (entry != GPU_SERVICE || strcmp(plane, "IOService")) return misuse("children of an unknown entry or plane"), -1;
  int changes = setting("gpu_list_changes");
  return iterate(iterator, NO_CLIENT, changes || setting("gpu_client_closed") ? FIRST_CLIENT : LAST_CLIENT, !changes);
}

int IORegistryEntryGetName(uint32_t entry, char *name) {
  strcpy(name, entry == SMC_SERVICE ? "AppleSMCKeysEndpoint" : entry == POWER_MANAGER ? "pmgr" : "other");
  return 0;
}

Object *IORegistryEntryCreateCFProperty(uint32_t entry, Object *key, void *allocator, uint32_t options) {
  static const uint32_t hertz_and_millivolts[] = {0, 0, 900e6, 700, 1500e6, 900};
  if (allocator || options) misuse("property with a wrong allocator or options");
  if (!valid(key, STRING)) return NULL;
  if (entry <= LAST_CLIENT) return gpu_client_property(entry, key);
  if (entry == POWER_MANAGER && !strcmp(key->bytes, "voltage-states9")) return data(hertz_and_millivolts, 8 * (1 + setting("gpu_clocks")));
  if (entry == BATTERY && !strcmp(key->bytes, "BatteryInstalled") && setting("battery_installed") >= 0) return boolean(setting("battery_installed"));
  return NULL;
}
