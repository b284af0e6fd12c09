#!/usr/bin/env python3
"""Install pinned tools, engines, models and backends, and print the folder of each.

Everything goes under RIGS_DIR (default: asiai-proxy/rigs in the user's cache folder).
A folder's name holds a digest of its pins, so checkouts share it and a changed pin makes a
new one. What is already installed is left alone, and concurrent runs wait for each other.
"""

import argparse
import fcntl
import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
LINUX = sys.platform == "linux"
USER_CACHE = os.environ.get("XDG_CACHE_HOME") or ("~/.cache" if LINUX else "~/Library/Caches")
ROOT = Path(os.environ.get("RIGS_DIR") or f"{USER_CACHE}/asiai-proxy/rigs").expanduser().resolve()


@dataclass(frozen=True)
class Recipe:
    """How to fill a folder, and everything that decides what ends up in it."""

    pins: list[str]
    fill: Callable[[Path], None]


def run(*command: str | Path, cwd: Path = HERE, **env: str) -> None:
    """Run a command with its output on stderr, since stdout carries the folders."""
    subprocess.run(command, cwd=cwd, env=os.environ | env, stdout=sys.stderr, check=True)


def conda(package: str) -> Recipe:
    """Give a package a prefix of its own: in a shared one, Ollama loads llama.cpp's ggml and crashes."""
    spec = f"{package}=cpu*" if LINUX else package
    return Recipe([spec], lambda to: run(
        "micromamba", "create", "--yes", "--quiet", "--prefix", to, "--override-channels", "-c", "conda-forge", spec))


def venv(*packages: str, bare: Sequence[str] = ()) -> Recipe:
    """Install packages with what they depend on, and the bare ones without."""

    def fill(to: Path) -> None:
        run(sys.executable, "-m", "venv", to)
        run(to / "bin/pip", "install", "--quiet", "--no-compile", *packages)
        if bare:
            run(to / "bin/pip", "install", "--quiet", "--no-compile", "--no-deps", *bare)

    return Recipe([*packages, *bare], fill)


def go_install(package: str) -> Recipe:
    return Recipe([package], lambda to: run("go", "install", package, GOBIN=str(to / "bin"), CGO_ENABLED="0"))


def backend(name: str, package: str, *flags: str) -> Recipe:
    """Build a program from the module in the folder of that name."""
    module = HERE / name
    sources = [module / "go.mod", *sorted(module.glob("*.go"))]
    return Recipe([*flags, *(source.read_text() for source in sources)], lambda to: run(
        "go", "build", "-buildvcs=false", "-ldflags=-s -w", *flags, "-o", to / "bin" / name, package,
        cwd=module, CGO_ENABLED="0"))


def tiny_model(name: str, *flags: str) -> Recipe:
    script = HERE / "models/tiny-gguf.py"
    return Recipe([script.read_text(), *flags], lambda to: run(
        install("python-tools") / "bin/python", script, to / f"{name}.gguf", *flags))


def tiny_mlx_model(name: str, tokenizer_of: str) -> Recipe:
    script = HERE / "models/tiny-mlx.py"
    return Recipe([script.read_text(), tokenizer_of], lambda to: run(
        install("python-tools") / "bin/python", script, install(tokenizer_of) / "safetensors", to / name))


@contextmanager
def ollama(home: Path) -> Iterator[Callable[..., None]]:
    """Run an Ollama server that keeps its files in home; yield a function that runs its commands."""
    program = install("ollama") / "bin/ollama"
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    env = {"HOME": str(home), "OLLAMA_MODELS": str(home / "models"), "OLLAMA_NO_CLOUD": "1",
           "OLLAMA_HOST": f"127.0.0.1:{address[1]}"}
    with subprocess.Popen([program, "serve"], env=os.environ | env, stdout=sys.stderr) as server:
        try:
            deadline = time.monotonic() + 120
            while server.poll() is None and not accepts(address):
                if time.monotonic() > deadline:
                    raise TimeoutError("Ollama did not listen within two minutes")
                time.sleep(0.1)
            yield lambda *args: run(program, *args, cwd=home, **env)
        finally:
            server.terminate()


def accepts(address: tuple[str, int]) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0


def hub_model(name: str, repository: str) -> Recipe:
    """Download a model to safetensors/, and let Ollama convert it to NAME.gguf."""
    files = ["*.json", "model.safetensors", "merges.txt"]

    def fill(to: Path) -> None:
        weights = to / "safetensors"
        includes = [f"--include={pattern}" for pattern in files]
        # Its HTTP client overflows on a timeout of over 24 days, which some users set for a mirror.
        run(install("mlx-lm") / "bin/hf", "download", repository, *includes, "--local-dir", weights,
            HF_HUB_ETAG_TIMEOUT="86400")
        with tempfile.TemporaryDirectory(dir=to) as scratch:
            home = Path(scratch)
            (home / "Modelfile").write_text(f'FROM "{weights}"\n')
            with ollama(home) as command:
                command("create", name)
            manifest = json.loads(next(home.glob(f"models/manifests/*/library/{name}/latest")).read_text())
            digest = next(layer["digest"] for layer in manifest["layers"] if layer["mediaType"].endswith(".model"))
            (home / "models/blobs" / digest.replace(":", "-")).rename(to / f"{name}.gguf")

    return Recipe([repository, *files], fill)


# The large backends see little data, and compile much sooner without optimisation.
QUICK = "-gcflags=all=-N -l -dwarf=false"

MLX = "mlx[cpu]==0.32.5" if LINUX else "mlx==0.32.5"

RECIPES = {
    "golangci-lint": go_install("github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0"),
    "python-tools": venv("ruff==0.17.9", "mypy==2.5.0", "gguf==0.19.0", "numpy==2.6.0"),
    "llama.cpp": conda("llama.cpp=9222"),
    "ollama": conda("ollama=0.24.0"),
    "mlx-lm": venv("mlx-lm==0.32.2", MLX),
    # Its own list also has PyTorch and libraries for images and sound, which text does not need.
    "vllm-mlx": venv(
        MLX, "mlx-lm==0.31.3", "pillow", "requests", "tabulate", "psutil", "fastapi", "uvicorn", "prometheus-client",
        "mcp", "jsonschema", "lm-format-enforcer", "llguidance", "pytz", "python-multipart", bare=["vllm-mlx==0.6.0"]),
    "tiny": tiny_model("tiny"),
    "embedder": tiny_model("embedder", "--embedder", "--layers=2"),
    "smollm2": hub_model("smollm2", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "tiny-mlx": tiny_mlx_model("tiny-mlx", "smollm2"),
    "collector": backend("collector", "."),
    "prometheus": backend(
        "prometheus", "github.com/prometheus/prometheus/cmd/prometheus", "-tags=remove_all_sd", QUICK),
    "jaeger": backend("jaeger", "github.com/jaegertracing/jaeger/cmd/jaeger", QUICK),
}


def install(name: str) -> Path:
    """Return the folder of a component, filling it first unless that has been done."""
    recipe = RECIPES[name]
    folder = ROOT / f"{name}-{hashlib.sha256(json.dumps(recipe.pins).encode()).hexdigest()[:8]}"
    done = folder / ".installed"
    ROOT.mkdir(parents=True, exist_ok=True)
    with (ROOT / f".{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            print(f"installing {name} in {folder}", file=sys.stderr)
            # Prefixes and virtual environments cannot be moved, so an interrupted one is redone in place.
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            recipe.fill(folder)
            done.touch()
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="+", choices=RECIPES, metavar="NAME", help=", ".join(RECIPES))
    for name in parser.parse_args().names:
        try:
            print(install(name))
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"cannot install {name}: {error}")


if __name__ == "__main__":
    main()
