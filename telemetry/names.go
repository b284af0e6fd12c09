package telemetry

import "go.opentelemetry.io/otel/attribute"

// Every name that the program exports is in this file. GenAI names follow the semantic conventions
// v1.41.0, the last that has them, and the rest v1.45.0. Own names start with "asiai.".

const serviceName = "asiai-proxy"

// Span names. A request's spans are named after its route, its operation and model, and its phases.
const (
	SpanBench    = "asiai.bench"
	SpanBenchRun = "asiai.bench.run"

	eventFinding = "asiai.finding"
)

// Attribute keys.
const (
	keyServiceName     attribute.Key = "service.name"
	keyServiceVersion  attribute.Key = "service.version"
	keyServiceInstance attribute.Key = "service.instance.id"
	keyHostName        attribute.Key = "host.name"
	keyHostArch        attribute.Key = "host.arch"
	keyHostChip        attribute.Key = "host.cpu.model.name"
	keyOSType          attribute.Key = "os.type"
	keyOSVersion       attribute.Key = "os.version"

	keyHTTPMethod    attribute.Key = "http.request.method"
	keyHTTPRoute     attribute.Key = "http.route"
	keyHTTPStatus    attribute.Key = "http.response.status_code"
	keyURLPath       attribute.Key = "url.path"
	keyURLScheme     attribute.Key = "url.scheme"
	keyServerAddress attribute.Key = "server.address"
	keyServerPort    attribute.Key = "server.port"
	keyErrorType     attribute.Key = "error.type"

	keyOperation       attribute.Key = "gen_ai.operation.name"
	keyProvider        attribute.Key = "gen_ai.provider.name"
	keyRequestModel    attribute.Key = "gen_ai.request.model"
	keyStream          attribute.Key = "gen_ai.request.stream"
	keyMaxTokens       attribute.Key = "gen_ai.request.max_tokens"
	keyTemperature     attribute.Key = "gen_ai.request.temperature"
	keyTopP            attribute.Key = "gen_ai.request.top_p"
	keyResponseModel   attribute.Key = "gen_ai.response.model"
	keyFinishReasons   attribute.Key = "gen_ai.response.finish_reasons"
	keyFirstChunk      attribute.Key = "gen_ai.response.time_to_first_chunk"
	keyInputTokens     attribute.Key = "gen_ai.usage.input_tokens"
	keyOutputTokens    attribute.Key = "gen_ai.usage.output_tokens"
	keyCachedTokens    attribute.Key = "gen_ai.usage.cache_read.input_tokens"
	keyReasoningTokens attribute.Key = "gen_ai.usage.reasoning.output_tokens"
	keyTokenType       attribute.Key = "gen_ai.token.type"

	keyHardwareID   attribute.Key = "hw.id"
	keyHardwareType attribute.Key = "hw.type"

	keyRecordID       attribute.Key = "asiai.record.id"
	keyKind           attribute.Key = "asiai.kind"
	keyClient         attribute.Key = "asiai.client"
	keyEngine         attribute.Key = "asiai.engine"
	keyEngineVersion  attribute.Key = "asiai.engine.version"
	keyQuantization   attribute.Key = "asiai.model.quantization"
	keyOutcome        attribute.Key = "asiai.outcome"
	keyConcurrency    attribute.Key = "asiai.concurrency"
	keyTTFT           attribute.Key = "asiai.ttft"
	keyTTFTSource     attribute.Key = "asiai.ttft.source"
	keyClientTTFT     attribute.Key = "asiai.ttft.client"
	keyDecodeRate     attribute.Key = "asiai.decode.rate"
	keyPrefillRate    attribute.Key = "asiai.prefill.rate"
	keyTokensSource   attribute.Key = "asiai.tokens.source"
	keyDrafted        attribute.Key = "asiai.draft.tokens"
	keyDraftsAccepted attribute.Key = "asiai.draft.accepted_tokens"
	keyPhaseSource    attribute.Key = "asiai.phase.source"
	keyPhaseEnergy    attribute.Key = "asiai.phase.energy"
	keyPowerSource    attribute.Key = "asiai.power.source"
	keyEnergy         attribute.Key = "asiai.request.energy"
	keyTokenEnergy    attribute.Key = "asiai.token.energy"
	keyEnergyRails    attribute.Key = "asiai.energy.rails"
	keySystemPower    attribute.Key = "asiai.system.power"
	keyGPUClock       attribute.Key = "asiai.gpu.clock"
	keySwapIn         attribute.Key = "asiai.swap.in"
	keySwapOut        attribute.Key = "asiai.swap.out"
	keyThermalLevel   attribute.Key = "asiai.thermal.level"
	keySpeedLimit     attribute.Key = "asiai.thermal.speed_limit"
	keyMemoryPressure attribute.Key = "asiai.memory.pressure"
	keyFindingCode    attribute.Key = "asiai.finding.code"
	keyFindingMessage attribute.Key = "asiai.finding.message"
	keySink           attribute.Key = "asiai.sink"

	keyBenchWorkload attribute.Key = "asiai.bench.workload"
	keyBenchPoint    attribute.Key = "asiai.bench.point"
	keyBenchPrompt   attribute.Key = "asiai.bench.prompt"
	keyBenchRun      attribute.Key = "asiai.bench.run"

	// Followed by the rail: asiai.power.gpu, asiai.power.cpu, ...
	keyPowerPrefix = "asiai.power."
)

// A name is an instrument's identity.
type name struct{ name, unit, description string }

// The instruments.
var (
	requestDuration = name{"gen_ai.server.request.duration", "s", "From sending a request to the end of its reply."}
	timeToFirst     = name{"gen_ai.server.time_to_first_token", "s", "From sending a request to its first token, by the proxy's clock."}
	timePerToken    = name{"gen_ai.server.time_per_output_token", "s", "The time for each token after the first."}
	tokenUsage      = name{"gen_ai.client.token.usage", "{token}", "Input and output tokens, as the engine counted them."}
	decodeRate      = name{"asiai.decode.rate", "{token}/s", "The speed of generation after the first token."}
	requestEnergy   = name{"asiai.request.energy", "J", "A request's share of the energy of the rails named."}
	tokenEnergy     = name{"asiai.token.energy", "J", "The energy of the rails named, for each output token."}
	cachedTokens    = name{"asiai.tokens.cached", "{token}", "Input tokens read from the prompt cache."}
	findings        = name{"asiai.findings", "{finding}", "Reasons found for slow requests."}
	activeRequests  = name{"asiai.requests.active", "{request}", "Requests that engines are working on."}
	droppedRecords  = name{"asiai.records.dropped", "{record}", "Records that a full queue or a failing sink lost."}

	benchRate       = name{"asiai.bench.decode.rate", "{token}/s", "A benchmark's median speed of generation."}
	benchTTFT       = name{"asiai.bench.ttft", "s", "A benchmark's median time to first token, by the proxy's clock."}
	benchPower      = name{"asiai.bench.power", "W", "The GPU's mean power during a benchmark."}
	benchEfficiency = name{"asiai.bench.efficiency", "{token}/J", "A benchmark's speed for each watt of the GPU."}
	benchCV         = name{"asiai.bench.cv", "1", "A benchmark's run-to-run deviation over its mean speed."}

	hardwareEnergy      = name{"hw.energy", "J", "Energy used, by rail."}
	hardwarePower       = name{"hw.power", "W", "Power drawn, by rail."}
	hostPower           = name{"hw.host.power", "W", "Power drawn by the whole machine, of which the rails are parts."}
	hardwareTemperature = name{"hw.temperature", "Cel", "Temperature, by sensor."}
	gpuUtilization      = name{"hw.gpu.utilization", "1", "The share of the time that the GPU is busy."}
	gpuClock            = name{"asiai.gpu.clock", "MHz", "The GPU's clock."}
	swapIn              = name{"asiai.swap.in", "By", "Memory read back from swap, by the whole machine."}
	swapOut             = name{"asiai.swap.out", "By", "Memory written to swap, by the whole machine."}
	thermalLevel        = name{"asiai.thermal.level", "{level}", "0 nominal, 1 fair, 2 serious, 3 critical."}
	speedLimit          = name{"asiai.thermal.speed_limit", "1", "The speed that heat allows, derived from the level."}
)
