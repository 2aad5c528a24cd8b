# Each target installs the system packages that it lacks, and says so.

LSI_DATA ?= ../shared/data
VENV ?= target/peers/venv

.PHONY: demo test gcide peers openblas

demo: openblas
	cargo run --release --example deerwester

test: openblas
	cargo test

# Clusters, topics, neighbors and a map of the 126,236 entries of a dictionary.
gcide: openblas target/gcide.tsv
	cargo run --release --example topics -- target/gcide.tsv --report target/gcide.html \
		--word violin --word sulphur --word bird --key Violin --key Chlorine --key Hexagon

# Side by side with other libraries. ARGS=--help lists the options.
peers: openblas $(VENV)/installed
	@.ci/install dict-gcide dict-wn
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE LSI_DATA="$(LSI_DATA)" PYTHONPATH=benches \
		$(VENV)/bin/python -m peers $(ARGS)

openblas:
	@.ci/install build-essential pkg-config libopenblas-dev

target/gcide.tsv: benches/peers/dictd.py
	@.ci/install dict-gcide python3
	@mkdir -p target
	PYTHONPATH=benches python3 -m peers.dictd gcide $@

$(VENV)/installed: benches/peers/requirements.txt
	@.ci/install python3-venv
	test -x $(VENV)/bin/pip || python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --requirement $<
	@touch $@

.DELETE_ON_ERROR:
