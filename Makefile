PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
TRITON_PYTHON ?= python3.12
BIN := .venv/bin
STUBS ?= service
COMPOSE ?= docker compose
PROFILE := gpu
PORT_IN_ARGS = $(patsubst --http-port=%,%,$(filter --http-port=%,$(subst --http-port ,--http-port=,$(strip $(ARGS)))))
HTTP_PORT = $(lastword 8000 $(BARCAST_HTTP_PORT) $(PORT_IN_ARGS))

.PHONY: run up down test lint stubs benchmark

# Serve the starter models. Options go in ARGS, or in BARCAST_* variables.
run: .venv/.run sample-bars.csv
	@echo
	@echo "For a first forecast, paste this into another terminal:"
	@echo "  \"$(CURDIR)/$(BIN)/barcast\" forecast \"$(CURDIR)/sample-bars.csv\" --symbol EURUSD --server http://127.0.0.1:$(HTTP_PORT)"
	@echo
	@exec $(BIN)/barcast serve $(ARGS)

# The gateway, Triton, Prometheus and Grafana in Docker. With no GPU: make up PROFILE=cpu
up: .env
	$(if $(filter gpu cpu,$(PROFILE)),,$(error PROFILE is gpu or cpu))
	$(COMPOSE) --profile $(PROFILE) up --build --detach --wait
	@echo "Forecasts: http://127.0.0.1:8000, with BARCAST_API_KEY from .env"
	@echo "Grafana:   http://127.0.0.1:3000, as admin with GRAFANA_PASSWORD from .env"

# The volumes stay, with the journal and your models.
down:
	$(COMPOSE) --profile "*" down

.env:
	@random() { od -An -N24 -tx1 /dev/urandom | tr -d ' \n'; }; umask 077; \
		[ -e $@ ] || printf 'BARCAST_API_KEY=%s\nGRAFANA_PASSWORD=%s\n' "$$(random)" "$$(random)" > $@

# Two files at a time, with one thread each.
test: .venv/.dev .venv/.triton
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/lint-imports
	$(BIN)/buf lint proto

# After a change to proto/.
stubs: .venv/.dev
	$(BIN)/python -m grpc_tools.protoc -Ibarcast/wire=proto/barcast/v1 --python_out=$(STUBS) --pyi_out=$(STUBS) \
		--grpc_python_out=$(STUBS) barcast/wire/forecast.proto

benchmark: .venv/.dev
	$(BIN)/python -m benchmarks.gateway $(ARGS)

sample-bars.csv: | .venv/.run
	$(BIN)/barcast sample $@

# Checked first, because a .venv of another Python would stay and fail every later run.
$(BIN)/pip:
	@$(PYTHON) -V 2>&1 | grep -qF "Python $(PYTHON_VERSION)." || \
		{ echo "barcast needs Python $(PYTHON_VERSION). Install it, or name it, as in: make run PYTHON=/path/to/python" >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ .venv/.run

# A real tritonserver from the nvidia-pytriton wheel, and barcast for its Python backend, as in the Triton image.
.venv/.triton: pyproject.toml | $(BIN)/pip
	@if [ "$$(uname -sm)" = "Linux x86_64" ] && $(TRITON_PYTHON) -V 2>&1 | grep -qF "Python 3.12."; then \
		echo "Installing Triton in .venv/triton"; \
		$(TRITON_PYTHON) -m venv .venv/triton && \
		.venv/triton/bin/pip install --quiet --editable ".[train]" $$(grep -o 'torch==[0-9.]*' pyproject.toml) && \
		.venv/triton/bin/pip install --quiet --no-deps nvidia-pytriton==0.7.0 && touch $@; \
	else echo "Tests that need Triton will be skipped. They need Linux on x86-64, and Python 3.12 as TRITON_PYTHON."; fi
