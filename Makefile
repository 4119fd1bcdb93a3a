PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/uv pip
export PATH := $(CURDIR)/.venv/bin:$(CURDIR)/.venv/tools/bin:$(PATH)
CLUSTER_TESTS := PATH="$(CURDIR)/.venv/ssh/bin:$$PATH" tests/clusters/isolated.sh $(BIN)/python -m pytest -m cluster

.PHONY: setup demo test test-ray-submit test-clusters lint docs pins bench-sampler bench-formats

setup: .venv/ready

$(BIN)/uv:
	$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Spillover needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv

.venv/ready: pyproject.toml constraints.txt | $(BIN)/uv
	$(UV) install --quiet --compile-bytecode --python $(BIN)/python --constraints constraints.txt --editable . --group dev
	$(BIN)/python -c 'from spillover_jobs.spark.java import find_java; find_java()' 2>/dev/null \
		|| $(BIN)/python tools/conda_install.py .venv/jvm openjdk=17
	$(BIN)/python -c 'from spillover_jobs.jars import fetch_jars; fetch_jars()'
	touch $@

demo: setup
	@rm -rf demo
	$(BIN)/spillover simulate tweets --out demo/dumps --users 10000 --world everything
	$(BIN)/spillover run demo/dumps --lake demo/lake --workers 2

test: setup
	$(BIN)/python -m pytest -n 2 --dist loadgroup $(ARGS)

test-ray-submit: setup .venv/tools/bin/weed .venv/ssh/bin/sshd
	$(CLUSTER_TESTS) tests/clusters/test_ray.py::test_ray_submit_trains_on_the_cluster

test-clusters: setup .venv/tools/bin/weed .venv/ssh/bin/sshd .venv/infra/ready .venv/rayjobs.yaml dist/spark dist/ray
	$(BIN)/python -m spillover_jobs.jars --s3 > /dev/null
	$(CLUSTER_TESTS) $(ARGS)

# What a Spark cluster and a Ray cluster are sent, always from today's source.
.PHONY: dist/spark dist/ray

dist/spark: setup
	infra/spark/pack.sh $@

dist/ray: setup
	$(BIN)/uv build --quiet --wheel --clear --no-create-gitignore --out-dir $@
	cp constraints.txt $@

# The tools that check infra/. Airflow's pins clash with Spillover's, so they live apart.
.venv/infra/ready: tests/clusters/tools.txt | setup
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(UV) install --quiet --compile-bytecode --python $(@D)/bin/python --requirements $<
	touch $@

# KubeRay's schema of a RayJob comes in its Go module. Without Go, that test skips.
KUBERAY := github.com/ray-project/kuberay/ray-operator@v1.6.0
.venv/rayjobs.yaml: | setup
	-go mod download $(KUBERAY) && cp "$$(go env GOMODCACHE)/$(KUBERAY)/config/crd/bases/ray.io_rayjobs.yaml" $@

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The pages that are generated from the code.
docs: setup
	$(BIN)/python -m tools.reference

pins: | $(BIN)/uv
	$(UV) compile --quiet pyproject.toml --all-extras --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --output-file constraints.txt

# A real S3 server, which the tests of s3:// lakes use when it is there.
.venv/tools/bin/weed: | setup
	$(BIN)/python tools/conda_install.py .venv/tools seaweedfs

# What `ray up` and `ray submit` need to reach a node.
.venv/ssh/bin/sshd: | setup
	$(BIN)/python tools/conda_install.py .venv/ssh openssh rsync

.venv/pyg-lib: | setup
	$(BIN)/python tools/conda_install.py $@ python=3.11 'pyg-lib * cpu*' 'pytorch * cpu*' numba
	$(UV) install --quiet --compile-bytecode --python $@/bin/python --editable .

bench-sampler: .venv/pyg-lib
	$</bin/python -m benchmarks.sampler

.venv/twitwi: | setup
	$(BIN)/uv venv --quiet --python $(BIN)/python $@
	$(UV) install --quiet --python $@/bin/python twitwi==0.25.1

bench-formats: .venv/twitwi
	$(BIN)/python -m benchmarks.formats --twitwi $</bin/python
