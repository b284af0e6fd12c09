// The System Management Controller.
enum { CONNECTION = 100 };

int IOServiceOpen(uint32_t service, uint32_t task, uint32_t type, uint32_t *connection) {
  if (service != SMC_SERVICE || task != 8) return -1;
  *connection = CONNECTION;
  return hold(1);
}

int IOServiceClose(uint32_t connection) { return hold(-1); }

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

static struct { char name[5], type[5]; _Atomic float value; } keys[32] = {
    {"#KEY", "ui32"},       {"Te05", "flt ", 48},   {"Tg05", "flt ", 5},   {"Tg0D", "flt ", 71.5},
    {"Tp01", "flt ", 62.5}, {"Tp05", "flt ", 400}, {"Tp09", "ui32", 120},
};
static _Atomic uint32_t key_count = 7;

void standin_set_key(const char *name, double value) {
  uint32_t i = 0;
  while (i < key_count && strcmp(keys[i].name, name)) i++;
  keys[i].value = value;
  if (i < key_count) return;
  strcpy(keys[i].name, name);
  strcpy(keys[i].type, "flt ");
  key_count++;
}

int IOConnectCallStructMethod(uint32_t connection, uint32_t selector, SMCMessage *in, size_t in_size, SMCMessage *out, size_t *out_size) {
  if (connection != CONNECTION || selector != 2 || in_size != sizeof *in || *out_size != sizeof *out) return misuse("malformed SMC call"), -1;
  if (in->command != 5 && in->command != 8 && in->command != 9) return misuse("SMC command other than reading"), -1;
  *out = (SMCMessage){.result = 132};
  for (uint32_t i = 0; i < key_count; i++) {
    float value = keys[i].value;
    if (isnan(value) || (in->command == 8 ? in->index != i : in->key != four(keys[i].name))) continue;
    *out = (SMCMessage){.key = four(keys[i].name), .info = {4, four(keys[i].type)}};
    if (in->command != 5 || in->info.size != 4) break;
    if (i == 0) out->data[3] = key_count;
    else memcpy(out->data, &value, 4);
  }
  return 0;
}
