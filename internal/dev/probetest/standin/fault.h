// A fault is "HOW FUNCTION": segv, abort, exit or hang, on entering that function or, for "load", on being loaded.
// The compiler calls the hook at the start of every function.
#define UNHOOKED __attribute__((no_instrument_function))
#define HOOK UNHOOKED __attribute__((visibility("hidden")))

static char fault_how[8], fault_function[64];

UNHOOKED static void fail_in(const char *function) {
  if (strcmp(function, fault_function)) return;
  if (!strcmp(fault_how, "segv")) *(volatile int *)8 = 0;
  if (!strcmp(fault_how, "abort")) abort();
  if (!strcmp(fault_how, "exit")) exit(0);
  for (;;) pause();
}

UNHOOKED void standin_fault(const char *fault) { sscanf(fault, "%7s %63s", fault_how, fault_function); }

UNHOOKED __attribute__((constructor)) static void loaded(void) {
  if (getenv("STANDIN_FAULT")) standin_fault(getenv("STANDIN_FAULT"));
  fail_in("load");
}

HOOK void __cyg_profile_func_enter(void *function, void *caller) {
  Dl_info info;
  if (*fault_function && dladdr(function, &info) && info.dli_saddr == function) fail_in(info.dli_sname);
}

HOOK void __cyg_profile_func_exit(void *function, void *caller) {}
