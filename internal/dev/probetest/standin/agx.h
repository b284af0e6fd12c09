// The GPU's part of the IORegistry. Its children are, in order: one that is no client, an idle
// client, one whose properties have other types, and two clients of "gpu_pid" with two queues each.
enum { GPU_SERVICE = 1, NO_CLIENT, IDLE_CLIENT, ODD_CLIENT, FIRST_CLIENT, LAST_CLIENT };

static Object *gpu_client_property(uint32_t entry, Object *key) {
  if (entry == NO_CLIENT) return NULL;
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
