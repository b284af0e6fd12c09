package process_test

import (
	"strings"
	"testing"

	"asiai-proxy/internal/dev/want"
	"asiai-proxy/probes/process"
)

// flags takes words as writeProcs does.
func flags(command, environ string) string {
	argv := strings.Split(command, " ")
	for i, arg := range argv {
		argv[i] = strings.ReplaceAll(arg, "\u00a0", " ")
	}
	return strings.Join(process.Flags("", argv, strings.Fields(environ), "/home/ann/"), "|")
}

func TestFlagsHaveOneSpelling(t *testing.T) {
	for _, c := range []struct{ command, environ, want string }{
		{"llama-server -t 4 --jinja -ngl -1 --ctx-size=8192 -t 4", "", "--ctx-size 8192|--jinja|-ngl -1|-t 4"},
		{"llama-server -m /home/ann/a.gguf -md /home/anna/b.gguf", "", "-m ~/a.gguf|-md /home/anna/b.gguf"},
		{"llama-server --host 0.0.0.0 --port 8080 --rpc 10.0.0.2:50052 --no-host", "LLAMA_ARG_PORT=1", "--no-host"},
		{"llama-server --cache-prompt --image-max-tokens 512", "", "--cache-prompt|--image-max-tokens 512"},
		{"ollama serve", "OLLAMA_HOST=127.0.0.1:1 OLLAMA_KEEP_ALIVE=5m PATH=/bin VLLM_X=1", "OLLAMA_KEEP_ALIVE=5m"},
		{"python3 -u /bin/vllm serve org/model --tokenizer org/other", "", "--tokenizer org/other|org/model"},
		{"llama serve -m a.gguf", "LLAMA_ARG_BATCH=8", "-m a.gguf|LLAMA_ARG_BATCH=8"},
		{"ollama runner --model m --port 4", "OLLAMA_LIBRARY_PATH=/lib", "--model m"},
		{"gateway operand --cache q8_0 -t 4", "OLLAMA_DEBUG=1", "--cache q8_0|-t 4"},
		{"llama-server -mu https://ann:SECRET@models.test/a.gguf?sig=SECRET", "", "-mu https://models.test/a.gguf"},
	} {
		want.Equal(t, c.command, flags(c.command, c.environ), c.want)
	}
}

func TestFlagsHoldNoSecretAndNoPrompt(t *testing.T) {
	for _, command := range []string{
		"llama-server --api-key SECRET", "llama-server --api-key=SECRET", "llama-server --api-key -SECRET",
		"llama-server --api-key 123456", "llama-server --api-key-file /SECRET", "llama-server -hft SECRET",
		"llama-server --hf-token SECRET", "llama-server -sys SECRET", "llama-server --system-prompt Be\u00a0SECRET",
		"llama-server --chat-template {{SECRET}}", "vllm serve --api-key SECRET SECRET2",
		`vllm serve --extra {"api_key":"SECRET"}`, "vllm serve --extra Bearer\u00a0SECRET",
		"gateway SECRET", "gateway --password SECRET", "gateway --db-pass SECRET", "gateway --master sk-SECRETSECRETSECRET",
		"gateway -k SECRET", "python3 -c serve('SECRET')",
	} {
		want.Equal(t, command, flags(command+" -t 4", ""), "-t 4")
	}
	for _, variable := range []string{"OLLAMA_API_KEY=SECRET", "OLLAMA_AUTH=SECRET", "LLAMA_ARG_HF_TOKEN=SECRET", "HF_TOKEN=SECRET", "OLLAMA_X=token=SECRET"} {
		want.Equal(t, variable, flags("ollama serve", variable+" OLLAMA_DEBUG=1"), "OLLAMA_DEBUG=1")
	}
}
