// The GPU's part of the IORegistry. Its children are, in order: one that is no client, an idle
// client, one whose properties have other types, and two clients of "gpu_pid" with two queues each.
enum { GPU_ITERATOR = 200, CLIENT_ITERATOR, GPU_SERVICE, NO_CLIENT, IDLE_CLIENT, ODD_CLIENT, FIRST_CLIENT, LAST_CLIENT };
static uint32_t gpus_given, last_child;

static uint32_t next_of_gpu(uint32_t iterator) {
  if (iterator == GPU_ITERATOR) return gpus_given++ ? 0 : (hold(1), GPU_SERVICE);
  uint32_t last = setting("gpu_list_changes") || setting("gpu_client_closed") ? FIRST_CLIENT : LAST_CLIENT;
  return last_child < last ? (hold(1), ++last_child) : 0;
}

int IOIteratorIsValid(uint32_t iterator) { return iterator != CLIENT_ITERATOR || !setting("gpu_list_changes"); }

int IORegistryEntryGetChildIterator(uint32_t entry, const char *plane, uint32_t *iterator) {
  if (entry != GPU_SERVICE || strcmp(plane, "IOService")) return misuse("children of an unknown entry or plane"), -1;
  *iterator = CLIENT_ITERATOR;
  last_child = GPU_SERVICE;
  return hold(1);
}

Object *IORegistryEntryCreateCFProperty(uint32_t entry, Object *key, void *allocator, uint32_t options) {
  if (allocator || options) misuse("property with a wrong allocator or options");
  if (!valid(key, STRING) || entry == NO_CLIENT) return NULL;
  if (entry == ODD_CLIENT) return number(1);
  if (!strcmp(key->bytes, "IOUserClientCreator")) {
    char creator[64];
    snprintf(creator, sizeof creator, "pid %d, A game, 2", entry == IDLE_CLIENT ? 407 : (int)setting("gpu_pid"));
    return string(creator);
  }
  if (strcmp(key->bytes, "AppUsage")) return NULL;
  Object *usage = create(ARRAY);
  for (int i = 0; i < 2 && entry != IDLE_CLIENT && setting("gpu_pid"); i++) {
    Object *queue = create(DICTIONARY);
    put(queue, "API", string("Metal"));
    put(queue, "accumulatedGPUTime", number(uptime() * setting("gpu_share") / 4 * 1e9));
    adopt(usage, queue);
  }
  return usage;
}
