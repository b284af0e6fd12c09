package warning

// The machine.
var (
	Forced    = define("forced", "Run against the pre-flight check", "Forced, although %s.", "The results are marked, and no regression check uses them.")
	Throttled = define("throttled", "The machine was throttled",
		"%s: the machine was throttled in %s (thermal level %s, taken as a speed limit of %d%%).", "Let it cool, or raise --cooldown, and run again.")
	Drift = define("thermal_drift", "Speed fell with each run",
		"%s: tok/s fell with each of %d runs of %s, by %s in all.", "There is no thermal reading to back this, and noise alone can do it; run again with more --runs.")
	DriftWhileHot  = Drift.advising("The thermal reading shows throttling; let the machine cool and run again.")
	DriftWhileCool = Drift.advising("The thermal reading stayed nominal, so this may be noise; run again with more --runs.")
	OtherPrograms  = define("disturbed", "The machine had other work",
		"%s: other programs used %s of the %s during a turn%s.", "Such turns are taken again or set aside; close what is busy.")
	NeverQuiet = OtherPrograms.seeing("%s had no turn with the machine to itself, so its figures may be slow.").
			advising("They are no baseline, and are not checked for a regression; run again when it is quiet.")
	LiveTraffic = define("live_traffic", "An app used an engine meanwhile",
		"%s: %s sent requests through `serve` during a turn.", "Such turns are taken again or set aside; pause that app.")
	MemoryPressure = define("memory_pressure", "The machine was short of memory",
		"%s: the machine was short of memory, and may have swapped.", "Close other programs, or use a smaller model.")
	MemoryNotFreed = define("memory_not_freed", "Memory did not come back between turns",
		"Memory pressure was still %s after a wait of %s.", "Close other programs and run again.")
	LowPowerMode = define("low_power_mode", "Low Power Mode was on",
		"Low Power Mode was on, which slows every engine.", "Turn it off to measure the machine's full speed.")
	DuplicateProcess = define("duplicate_process", "An engine runs more than once",
		"%d instances of %s are running.", "They compete for memory, and the wrong one may answer; stop those you are not measuring.")
	ProcessesUnknown = define("processes_unknown", "The processes could not be listed",
		"Duplicate engines could not be looked for: %v.", "See `asiai-proxy doctor`.")
	NoPowermetrics    = define("powermetrics_failed", "No second reading of the power", "--power has no second reading: %v.", "Run `sudo -v` and try again.")
	NoPowermetricsFor = NoPowermetrics.seeing("--power has no second reading for %s: %v.")
	RailsDiffer       = define("rails_differ", "Energy was measured over different rails",
		"The energy figures cover different rails (%s), so they do not compare.", "`asiai-proxy doctor` names a rail that has stopped.")
	RailsChanged = RailsDiffer.seeing("%s: its energy is that of %s in %s, and leaves out %s measured over other rails.")
)

// An engine.
var (
	EngineDown   = define("engine_down", "An engine did not answer", "No answer from %s: %s.", "It is left out; start it and run again.")
	EngineFailed = define("engine_failed", "An engine failed midway", "%s could not be measured in full: %s.", "See the engine's log.")
	ModelMissing = define("model_missing", "An engine lacks the model",
		"%s is left out: it has no model that is surely %s.", "To add one of its own, give -m NAME@%[1]s; it has: %[3]s.")
	QuantizationDiffers = define("quantization_differs", "The engines have different weights",
		"The weights differ: %s.", "Fewer bits run faster; to compare the engines alone, give each the same.")
	CannotUnload = define("cannot_unload", "A model stayed in memory",
		"%s cannot unload a model, so its memory stays taken while others run.", "If memory is tight, run one engine at a time and use `asiai-proxy compare`.")
	KeptForItsSettings = CannotUnload.seeing("%s stays in memory while others run, because %s would not get all its settings back.").
				advising("If memory is tight, eject it first.")
	UnloadFailed = define("unload_failed", "An engine failed to unload a model",
		"%s did not unload %s: %v.", "Later results may suffer from it; restart the engine if memory is tight.")
	NotRestored = define("not_restored", "An engine is not as it was found", "%s is not as it was found: %v.", "Load what you need again.")
)

const inSome = "%s: in %d of %s "

// Runs that are dropped.
var (
	RunFailed = define("run_failed", "Failed runs were dropped", "%s: dropped %s that failed, the first (%s) with: %s.", "See the engine's log.")
	NoRate    = define("no_rate", "Runs without a speed were dropped",
		"%s: dropped %s without a speed, since the reply had under two tokens or came all at once.", "Use a prompt with a longer answer, and an engine that streams.")
	ContextCut = define("context_cut", "The engine cut prompts short",
		"%s: dropped %s in which the engine read only %d of about %d prompt tokens.", "Start it with a context of at least %d.")
	Recalled = define("recalled", "The engine remembered its replies",
		inSome+"the engine drafted the reply from its memory of an earlier one, which is far faster than new text; those are set aside.",
		"Restart it to make it forget, or give more prompts.")
)

// Runs that are kept.
var (
	SlowTTFT = define("slow_ttft", "The first token took over a minute",
		inSome+"the first token took over 60 s.", "Unless the prompt is very long the machine may be swapping; try a smaller model or context.")
	ImplausibleSpeed = define("implausible_speed", "A speed is hard to believe",
		inSome+"the speed was over 500 tok/s.", "A very small model can do that; otherwise check the measuring with `asiai-proxy validate`.")
	EstimatedTokens = define("estimated_tokens", "Token counts are estimates",
		inSome+"the engine gave no token count, so speeds (~) rest on characters / 4 and can be far off.", "Use a version that reports usage.")
	EarlyStop = define("early_stop", "Replies stopped early",
		inSome+"the model stopped before half of its token limit.", "Short replies read a little fast and make a lighter load, and win nothing by it; use a prompt that it answers at length.")
	ContextUnverified = define("context_unverified", "The size of a prompt is a guess",
		inSome+"the engine did not count the prompt, so its size is a guess and a cut would go unseen.", "Check the engine's context length.")
	Unstable = define("unstable", "Speed varied between runs", "%s: speed varied by %s between runs.", "Close other programs, or raise --runs.")
)

// The benchmark as a whole.
var (
	Interrupted = define("interrupted", "Stopped before the end",
		"The %s was interrupted; these are the runs that had finished.", "Run it again for the rest.")
	NotStored = define("not_stored", "The database lacks this benchmark",
		"This benchmark is not stored in full: %v.", "Keep it with --export, and see `asiai-proxy doctor`.")
	MachineSlower = define("machine_slower", "The machine itself has become slower",
		"%s is slower than in benchmark %d, but so is the machine itself, so that is no sure regression.",
		"Work that cannot be seen from here, such as another virtual machine's, may be the cause. Run it again later.")
	NoBaseline = define("no_baseline", "Nothing to check for a regression against", "%s was not checked for a regression.",
		"That takes an earlier benchmark with the same prompts, token limits and --requests, with token counts in both or in neither, and --runs 2 or more (a replay may have 1). Throttled or disturbed runs do not count.")
	Rebuilt = define("rebuilt", "Worked out again after damage", "This benchmark's report was lost to damage in the database.",
		"Its figures are worked out again from its runs; its warnings, load times and mean watts are gone.")
)

// A replay.
var (
	TornLine          = define("torn_line", "A line of the recording is cut short", "Line %d is cut short, and is left out.", "Delete it to silence this.")
	EmbeddingsSkipped = define("embeddings_skipped", "Embeddings are not replayed",
		"Left out %s for embeddings, from line %d on, since they generate no tokens.", "Delete their lines to silence this.")
	CacheFound = define("cache_warm", "An engine may know the prompts already",
		"%s had the prompt of %s in its cache from before, which flatters TTFT.", "The replay starts again with --cold; give that flag to skip the first try.")
	CacheKept = CacheFound.seeing("%s has the model loaded and may have these prompts in its cache, so the replay runs with --cold.").
			advising("To send them unchanged, eject the model first.")
	CacheHidden = CacheFound.seeing("%s may have these prompts in its cache, and neither empties it nor says so,").
			advising("so the replay runs with --cold.")
	ReplayCut = ContextCut.seeing("%s: dropped %s that counted far fewer prompt tokens than elsewhere, the first (%s) %d for %d.").
			advising("If the engine cut them, raise its context length%s.")
)

// A comparison.
var (
	Unmatched     = define("unmatched", "A result has no counterpart", "%s is only in benchmark %d.", "Run both alike to compare it.")
	PromptsDiffer = define("prompts_differ", "The two ran different prompts",
		"%s ran other prompts, token limits or --requests in the two, so there is no verdict.", "Run both alike.")
	WorkloadsDiffer = define("workloads_differ", "The two are different workloads",
		"One is a %s benchmark and the other a %s one.", "Compare two of the same workload.")
	MetricsVersion = define("metrics_version", "The two use different formulas",
		"The two use different formulas (metrics versions %d and %d), so their figures do not compare.", "Run the older one again.")
	ThrottledInOne = Throttled.seeing("%s was throttled or forced in one of the two.").advising("Run it again on a cool, idle machine.")
	DisturbedInOne = OtherPrograms.seeing("%s had no turn with the machine to itself in benchmark %d, so there is no verdict.").advising("Run it again on an idle machine.")
	EstimatedInOne = EstimatedTokens.seeing("%s has no token counts in benchmark %d, so its speeds (~) rest on characters / 4 and can be far off.")
	FailedInOne    = RunFailed.seeing("%s: %d of %s failed in benchmark %d.").advising("Only the others are compared.")
	NoRunInOne     = RunFailed.seeing("%s has no usable run in benchmark %d.").advising("That benchmark's warnings say why.")
)

// A validation.
var (
	NoEngineTimings = define("no_engine_timings", "An engine gives no timings of its own",
		"%s reports no timings of its own,", "so the direct stream is the reference.")
	Inaccurate = define("inaccurate", "An error is beyond its limit",
		"With %s an error is beyond its limit, or a reply got no rate.", "Other work on the machine delays the clock's readings; close it and run again.")
)
