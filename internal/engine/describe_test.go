package engine

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/samber/lo"

	"asiai-proxy/internal/dev/captures"
	"asiai-proxy/internal/dev/fakeengine"
	"asiai-proxy/internal/dev/want"
)

func stateOf(t *testing.T, handler http.Handler) *State {
	t.Helper()
	engines := detect(t, new(bytes.Buffer), handler).Engines()
	if len(engines) != 1 {
		t.Fatalf("found %d engines", len(engines))
	}
	return engines[0].State()
}

func idsWhere(s *State, holds func(Model) bool) string {
	return strings.Join(lo.FilterMap(s.Models, func(m Model, _ int) (string, bool) { return m.ID, holds(m) }), " ")
}

func every(Model) bool         { return true }
func isLoaded(m Model) bool    { return m.IsLoaded() }
func isEmbedding(m Model) bool { return m.Embedding }

func TestEnginesThatWantAKeyAreFound(t *testing.T) {
	vLLM := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Server", "uvicorn")
		if strings.HasPrefix(r.URL.Path, "/v1") {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		routes{"/health": " ", "/version": `{"version":"0.33.0"}`}.ServeHTTP(w, r)
	})
	for kind, handler := range map[Kind]http.Handler{
		OMLX: captures.Engine(t, "omlx/v1-models-no-key", "omlx/health"), LlamaSwap: captures.Engine(t, "llamaswap/v1-models-no-key"), VLLM: vLLM,
	} {
		s := stateOf(t, handler)
		want.Equal(t, "the kind", s.Kind, kind)
		want.Says(t, s.Problem, "--upstream-key")
		want.Equal(t, "any model may be a peer's", s.RunsElsewhere("m"), kind == LlamaSwap)
	}
}

func TestOMLX(t *testing.T) {
	r := detect(t, new(bytes.Buffer), captures.Engine(t, "omlx/v1-models", "omlx/api-status", "omlx/models-status"))
	want.Equal(t, "what it has", describe(r), "omlx 0.4.5.dev1; other-4bit mlx 4bit unloaded 8192 0; tiny-mlx mlx loaded 8192 0")

	s := stateOf(t, routes{"/v1/models": `{"data":[{"id":"nick","owned_by":"omlx"}]}`, "/v1/models/status": `{"models":[
		{"id":"m","model_alias":"nick","model_type":"vlm"},{"id":"e","model_type":"reranker"},{"id":"m:fast","source_model_id":"m"}]}`})
	want.Equal(t, "those that do not chat", idsWhere(s, isEmbedding), "e")
	want.Equal(t, "an alias and a profile", s.ServedModel("nick", "nick")+s.ServedModel("m:fast", "m:fast"), "mm")
}

func TestLlamaSwap(t *testing.T) {
	s := stateOf(t, captures.Engine(t, "llamaswap/v1-models", "llamaswap/running", "llamaswap/api-version", "llamaswap/api-profiles"))
	want.Equal(t, "the version of an own build", s.Version, "")
	want.Equal(t, "loaded", idsWhere(s, isLoaded), "tiny")
	for asked, recorded := range map[string]string{"gpt-4": "tiny", "unlisted": "unlisted", "mlx": "mlx"} {
		want.Equal(t, asked, s.ServedModel(asked, "tiny.gguf")+" "+s.ServedModel(asked, "broken"), recorded+" "+recorded)
	}
	// plan is pinned to the selector either, which has a peer's model among its targets.
	elsewhere := lo.Filter([]string{"tiny", "gpt-4", "here", "tiny-mlx", "either", "plan"}, func(name string, _ int) bool { return s.RunsElsewhere(name) })
	want.Equal(t, "may run elsewhere", fmt.Sprint(elsewhere), "[tiny-mlx either plan]")
}

func TestLlamaSwapsPinsComeBeforeAliases(t *testing.T) {
	s := stateOf(t, routes{
		"/v1/models": `{"data":[{"id":"m","owned_by":"llama-swap","meta":{"llamaswap":{"aliases":["a","b"]}}},
			{"id":"far/big","meta":{"llamaswap":{"type":"peer","peerID":"far"}}}]}`,
		"/running":      `{"running":[{"model":"m","state":"ready"}]}`,
		"/api/profiles": `{"active":"p","profiles":[{"id":"p","pins":{"a":"unlisted","b":"big","off":""}}]}`,
	})
	want.Equal(t, "recorded as", s.ServedModel("a", "file")+" "+s.ServedModel("b", "file"), "unlisted big")
	want.Equal(t, "elsewhere, and held", fmt.Sprint(s.RunsElsewhere("a"), s.RunsElsewhere("b"), s.RunsElsewhere("m"), s.Holds("m")), "false true false true")
}

func TestExoOffersOnlyWhatRuns(t *testing.T) {
	const instance = `{"MlxRingInstance":{"shardAssignments":{"modelId":%q,"nodeToRunner":%s}}}`
	pages := routes{"/v1/models": `{"data":[{"id":"a","owned_by":"exo"},{"id":"b"},{"id":"c"},{"id":"d"}]}`, "/node_id": `"me"`, "/state/instances": "{}"}
	idle := stateOf(t, pages)
	want.Equal(t, "it may have any model", idle.ListsNothing() || len(idle.Models) > 0, false)

	s := stateOf(t, lo.Assign(pages, routes{"/state/instances": fmt.Sprintf(`{"1":`+instance+`,"2":`+instance+`,"3":`+instance+`}`,
		"b", `{"me":"r"}`, "c", `{"me":"r","other":"s"}`, "d", `{"other":"s"}`)}))
	want.Equal(t, "offered, and loaded", idsWhere(s, every)+", "+idsWhere(s, isLoaded), "b c d, b c d")
	want.Equal(t, "not wholly here", idsWhere(s, func(m Model) bool { return m.Remote }), "c d")
}

func TestOllamasRunnersAndCapabilities(t *testing.T) {
	s := stateOf(t, lo.Assign(fakeengine.OllamaPages("0.40.4"), routes{
		"/api/tags": `{"models":[{"name":"a","capabilities":["completion"]},{"name":"b"},{"name":"e","capabilities":["embedding"]}]}`,
		"/api/ps":   `{"models":[{"name":"a","runner":"mlx"},{"name":"b","runner":"llamacpp"}]}`,
	}))
	want.Equal(t, "runners", s.Find("a").Runner+" "+s.Find("b").Runner, "mlx llama-server")
	want.Equal(t, "embedding", idsWhere(s, isEmbedding), "e")
}

func TestVLLMMLXWithSeveralModels(t *testing.T) {
	s := stateOf(t, routes{
		"/v1/models": `{"data":[{"id":"a","owned_by":"vllm-mlx"},{"id":"b"},{"id":"e","owned_by":"vllm-mlx-embedding"}]}`,
		"/v1/status": `{"model_manager":{"models":[{"id":"a","loaded":false},{"id":"b","loaded":true}]}}`,
	})
	want.Equal(t, "loaded, and embedding", idsWhere(s, isLoaded)+", "+idsWhere(s, isEmbedding), "b, e")
}
