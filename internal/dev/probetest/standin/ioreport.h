// IOReport: channels whose counters rise at a constant power. In the subgroup "Energy" they are histograms of it.
#define TICKS_PER_SECOND 24e6

typedef struct {
  char group[32], subgroup[32], name[48], unit[8];
  double watts;
  double batch;    // seconds between updates; 0 for continuous
  double frozen;   // the uptime at which updates stopped
  double stuck;    // the uptime at which the value stopped, though not its stamp
  double reset;    // the uptime at which the counter was 0
  double undated;  // the uptime at which the stamp stopped, though not the value
  double invalid;  // 1: it has no value
  double refused;  // 1: so is any subscription that includes it
} Channel;

// What a channel's dictionary keeps in its bytes.
typedef struct {
  int index;
  int64_t value;
} Sampled;

enum { GPU_STATES, MAX_CHANNELS = 512 };
static Channel channels[MAX_CHANNELS] = {{"GPU Stats", "GPU Performance States", "GPUPH", "24Mticks"}};
static int channel_count = 1;
static pthread_mutex_t channel_lock = PTHREAD_MUTEX_INITIALIZER;

void standin_add_channel(const char *group, const char *subgroup, const char *name, const char *unit, double watts) {
  if (channel_count == MAX_CHANNELS) return misuse("too many channels");
  Channel *c = &channels[channel_count++];
  snprintf(c->group, sizeof c->group, "%s", group);
  snprintf(c->subgroup, sizeof c->subgroup, "%s", subgroup);
  snprintf(c->name, sizeof c->name, "%s", name);
  snprintf(c->unit, sizeof c->unit, "%s", unit);
  c->watts = watts;
}

// For frozen, stuck, undated and reset, value is how many seconds ago; a negative one undoes it.
void standin_set_channel(const char *name, const char *what, double value) {
  double then = value < 0 ? 0 : uptime() - value;
  pthread_mutex_lock(&channel_lock);
  for (Channel *c = channels; c < channels + channel_count; c++) {
    if (strcmp(c->name, name)) continue;
    if (!strcmp(what, "batch")) c->batch = value;
    else if (!strcmp(what, "frozen")) c->frozen = then;
    else if (!strcmp(what, "stuck")) c->stuck = then;
    else if (!strcmp(what, "undated")) c->undated = then;
    else if (!strcmp(what, "reset")) c->reset = then;
    else if (!strcmp(what, "invalid")) c->invalid = value;
    else if (!strcmp(what, "refused")) c->refused = value;
    else misuse("no such channel setting");
  }
  pthread_mutex_unlock(&channel_lock);
}

static Sampled *sampled(Object *channel) {
  static Sampled none;
  return valid(channel, DICTIONARY) ? (Sampled *)channel->bytes : &none;
}

static Object *describe(int index) {
  Object *o = create(DICTIONARY);
  sampled(o)->index = index;
  put(o, "group", string(channels[index].group));
  put(o, "name", string(channels[index].name));
  if (*channels[index].unit) put(o, "unit", string(channels[index].unit));
  return o;
}

static Object *report(Object *list) {
  Object *o = create(DICTIONARY);
  put(o, "IOReportChannels", list);
  return o;
}

Object *IOReportCopyChannelsInGroup(Object *group, Object *subgroup, uint64_t a, uint64_t b, uint64_t c) {
  if (a || b || c) misuse("reserved argument set");
  if (!valid(group, STRING) || (subgroup && !valid(subgroup, STRING))) return NULL;
  Object *list = create(ARRAY);
  for (int i = 0; i < channel_count; i++)
    if (!strcmp(channels[i].group, group->bytes) && (!subgroup || !strcmp(channels[i].subgroup, subgroup->bytes)))
      adopt(list, describe(i));
  return list->count ? report(list) : (CFRelease(list), NULL);
}

void IOReportMergeChannels(Object *into, Object *from, void *unused) {
  Object *to = get(into, "IOReportChannels"), *list = get(from, "IOReportChannels");
  for (int i = 0; to && list && i < list->count; i++) adopt(to, retain(list->children[i]));
}

Object *IOReportCreateSubscription(void *unused, Object *wanted, Object **subscribed, uint64_t zero, void *unused2) {
  Object *list = get(wanted, "IOReportChannels");
  for (int i = 0; list && i < list->count; i++)
    if (channels[sampled(list->children[i])->index].refused) return *subscribed = NULL;
  *subscribed = setting("no_subscribed") ? NULL : CFDictionaryCreateMutableCopy(NULL, 0, wanted);
  if (*subscribed) put(*subscribed, "subscribed", string(""));
  return setting("no_subscription") ? NULL : create(SUBSCRIPTION);
}

enum { BANDS = 32 };  // of a histogram: "1W" to "32W"
static int is_histogram(int index) { return !strcmp(channels[index].subgroup, "Energy"); }

static Object *sample(int index, double now) {
  Channel *c = &channels[index];
  // macOS 27 lets the Energy Model's mJ channels catch up only now and then, in value and stamp alike.
  double catch_up = !strcmp(c->group, "Energy Model") && strstr(c->unit, "mJ") ? setting("catch_up") : 0;
  double batch = catch_up ? catch_up : c->batch;
  double at = c->frozen ? c->frozen : batch ? (int64_t)(now / batch) * batch : now;
  double per_joule = strstr(c->unit, "nJ") ? 1e9 : strstr(c->unit, "uJ") ? 1e6 : 1e3;
  Object *o = describe(index);
  sampled(o)->value = index == GPU_STATES ? (int64_t)(now * TICKS_PER_SECOND)
                      : is_histogram(index) ? (int64_t)(at * 1e6)
                      : c->invalid        ? INT64_MIN
                                          : (int64_t)(c->watts * ((c->stuck ? c->stuck : at) - c->reset) * per_joule);
  if (!setting("no_stamps")) {
    uint64_t element[8] = {[3] = (c->undated ? c->undated : at) * TICKS_PER_SECOND, [4] = sampled(o)->value};
    put(o, "RawElements", data(element, sizeof element));
  }
  return o;
}

Object *IOReportCreateSamples(Object *subscription, Object *subscribed, void *unused) {
  if (!valid(subscription, SUBSCRIPTION) || setting("no_sample")) return NULL;
  if (!get(subscribed, "subscribed")) return misuse("sampled with the wanted channels, not the subscribed"), NULL;
  Object *wanted = get(subscribed, "IOReportChannels"), *list = create(ARRAY);
  pthread_mutex_lock(&channel_lock);
  double now = uptime();
  for (int i = 0; i < wanted->count; i++) adopt(list, sample(sampled(wanted->children[i])->index, now));
  pthread_mutex_unlock(&channel_lock);
  return report(list);
}

Object *IOReportChannelGetGroup(Object *c) { return get(c, "group"); }
Object *IOReportChannelGetChannelName(Object *c) { return get(c, "name"); }
Object *IOReportChannelGetUnitLabel(Object *c) { return get(c, "unit"); }
int IOReportChannelGetFormat(Object *c) { return sampled(c)->index == GPU_STATES || is_histogram(sampled(c)->index) ? 2 : 1; }

static int has_format(Object *c, int format) {
  return IOReportChannelGetFormat(c) == format || (misuse("getter of the wrong format"), 0);
}

int64_t IOReportSimpleGetIntegerValue(Object *c, int32_t zero) { return has_format(c, 1) ? sampled(c)->value : 0; }

int32_t IOReportStateGetCount(Object *c) { return !has_format(c, 2) ? 0 : is_histogram(sampled(c)->index) ? BANDS : 3; }

Object *IOReportStateGetNameForIndex(Object *c, int32_t i) {
  char name[16];
  if (!has_format(c, 2)) return NULL;
  if (is_histogram(sampled(c)->index)) snprintf(name, sizeof name, channels[sampled(c)->index].invalid ? "V%d" : "%4dW", i + 1);
  else if (i == 2) return NULL;  // the GPU's last state has no name
  else strcpy(name, i == 0 ? "OFF" : "P1");
  if (!get(c, name)) put(c, name, string(name));
  return get(c, name);
}

// A cluster spends half of its time idle, and half at twice its watts; or all in the highest band, if that is too low.
static double share_of_band(double watts, int band) {
  if (2 * watts >= BANDS) return band == BANDS - 1;
  return 0.5 * (band == 0) + 0.5 * (band == (watts ? (int)(2 * watts) - 1 : 0));
}

int64_t IOReportStateGetResidency(Object *c, int32_t i) {
  double busy = setting("gpu_busy");
  if (!has_format(c, 2)) return 0;
  if (is_histogram(sampled(c)->index)) return sampled(c)->value * share_of_band(channels[sampled(c)->index].watts, i);
  return sampled(c)->value * (i == 0 ? 1 - busy : busy / 2);
}
