// CoreFoundation: reference-counted objects that own their children.
enum { STRING = 1, ARRAY, DICTIONARY, DATA, NUMBER, BOOLEAN, SUBSCRIPTION, ANY };

typedef struct Object {
  int type, references, count, length;
  struct Object **children;  // a dictionary's alternate between key and value
  char bytes[64];
} Object;

// Dead objects are kept for a while, so that a late use is seen instead of crashing.
static Object *graveyard[4096];
static atomic_uint buried;

static Object *create(int type) {
  Object *o = calloc(1, sizeof *o);
  o->type = type;
  o->references = 1;
  live++;
  return o;
}

static int valid(Object *o, int type) {
  if (!o) return misuse("NULL object"), 0;
  if (o->references <= 0) return misuse("use or release after release"), 0;
  if (type != ANY && o->type != type) return misuse("object of the wrong type"), 0;
  return 1;
}

// adopt takes over the caller's reference to child.
static void adopt(Object *parent, Object *child) {
  parent->children = realloc(parent->children, (parent->count + 1) * sizeof child);
  parent->children[parent->count++] = child;
}

static Object *retain(Object *o) { return o->references++, o; }

static Object *string(const char *text) {
  Object *o = create(STRING);
  snprintf(o->bytes, sizeof o->bytes, "%s", text);
  return o;
}

static void put(Object *dictionary, const char *key, Object *value) {
  adopt(dictionary, string(key));
  adopt(dictionary, value);
}

static Object *get(Object *dictionary, const char *key) {
  if (!valid(dictionary, DICTIONARY)) return NULL;
  for (int i = 0; i < dictionary->count; i += 2)
    if (!strcmp(dictionary->children[i]->bytes, key)) return dictionary->children[i + 1];
  return NULL;
}

void CFRelease(Object *o) {
  if (!valid(o, ANY) || --o->references) return;
  for (int i = 0; i < o->count; i++) CFRelease(o->children[i]);
  free(o->children);
  live--;
  Object **grave = &graveyard[buried++ % 4096];
  free(*grave);
  *grave = o;
}

unsigned long CFGetTypeID(Object *o) { return valid(o, ANY) ? o->type : 0; }
unsigned long CFArrayGetTypeID(void) { return ARRAY; }
unsigned long CFStringGetTypeID(void) { return STRING; }
unsigned long CFNumberGetTypeID(void) { return NUMBER; }
unsigned long CFBooleanGetTypeID(void) { return BOOLEAN; }
unsigned long CFDataGetTypeID(void) { return DATA; }
unsigned long CFDictionaryGetTypeID(void) { return DICTIONARY; }

Object *CFStringCreateWithCString(void *allocator, const char *text, uint32_t encoding) {
  if (allocator || encoding != 0x08000100) misuse("string with a wrong allocator or encoding");
  return string(text);
}

unsigned char CFStringGetCString(Object *s, char *buffer, long size, uint32_t encoding) {
  if (!valid(s, STRING) || encoding != 0x08000100 || (long)strlen(s->bytes) >= size) return 0;
  strcpy(buffer, s->bytes);
  return 1;
}

Object *CFDictionaryGetValue(Object *d, Object *key) { return valid(key, STRING) ? get(d, key->bytes) : NULL; }

Object *CFDictionaryCreateMutableCopy(void *allocator, long capacity, Object *d) {
  if (allocator || capacity) misuse("copy with a wrong allocator or capacity");
  if (!valid(d, DICTIONARY)) return NULL;
  Object *copy = create(DICTIONARY);
  for (int i = 0; i < d->count; i++) adopt(copy, retain(d->children[i]));
  return copy;
}

long CFArrayGetCount(Object *a) { return valid(a, ARRAY) ? a->count : 0; }

Object *CFArrayGetValueAtIndex(Object *a, long i) {
  if (i < 0 || i >= CFArrayGetCount(a)) return misuse("index out of range"), NULL;
  return a->children[i];
}

static Object *data(const void *bytes, int length) {
  Object *o = create(DATA);
  memcpy(o->bytes, bytes, o->length = length);
  return o;
}

long CFDataGetLength(Object *d) { return valid(d, DATA) ? d->length : 0; }
const char *CFDataGetBytePtr(Object *d) { return valid(d, DATA) ? d->bytes : NULL; }

static Object *number(int64_t value) {
  Object *o = create(NUMBER);
  memcpy(o->bytes, &value, sizeof value);
  return o;
}

unsigned char CFNumberGetValue(Object *n, long type, void *value) {
  if (type != 4) return misuse("number read as other than 64 bits"), 0;
  return valid(n, NUMBER) && memcpy(value, n->bytes, sizeof(int64_t));
}

static Object *boolean(int value) {
  Object *o = create(BOOLEAN);
  o->bytes[0] = value;
  return o;
}

unsigned char CFBooleanGetValue(Object *b) { return valid(b, BOOLEAN) && b->bytes[0]; }
