PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt --editable .

.PHONY: demo test lint wheel benchmark-tools pins

demo: .venv/product
	$(BIN)/oddlane demo --force

# A server or a browser that cannot be had skips its tests, unless CI is set.
test: lint
	-$(BIN)/python deploy/servers.py install
	-command -v chromium || $(BIN)/python -c "from deploy.servers import debian_program as get; get('chromium', 'chromium')"
	$(BIN)/pytest

lint: .venv/development
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The wheel, in an empty environment outside the checkout, with the newest versions that it allows.
wheel: $(BIN)/uv
	set -e; away=$$(mktemp -d); trap 'rm -rf "$$away"' EXIT; \
	$(BIN)/uv build --quiet --wheel --out-dir "$$away"; \
	cd "$$away"; \
	"$(CURDIR)/$(BIN)/uv" venv --quiet --python "$(CURDIR)/$(BIN)/python" environment; \
	"$(CURDIR)/$(BIN)/uv" pip install --quiet --compile-bytecode --python environment ./*.whl; \
	environment/bin/oddlane demo

benchmark-tools: .venv/development
	$(INSTALL) --group benchmarks

pins: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate --upgrade \
		pyproject.toml --group dev --output-file constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/product: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL)
	touch $@

.venv/development: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --group dev
	touch $@
