PYTHON ?= python3
PYTHON312 ?= $(shell command -v python3.12)
BIN := .venv/bin
# napari needs OpenGL, so on Linux the tests run on a virtual screen.
SCREEN := $(if $(filter Linux,$(shell uname)),xvfb-run -a -s "-screen 0 1366x768x24")
DISPLAY_PACKAGES := libgl1 libgl1-mesa-dri libglx-mesa0 libegl1 libopengl0 libglib2.0-0 libdbus-1-3 \
	libfontconfig1 fonts-dejavu-core libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 \
	libgssapi-krb5-2
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: run test benchmark display-packages

run: .venv/app $(if $(DISPLAY)$(WAYLAND_DISPLAY),display-packages)
	$(BIN)/cystviewer demo

test benchmark: DISPLAY_PACKAGES += xvfb xauth
test: DISPLAY_PACKAGES += desktop-file-utils libglib2.0-bin

test: .venv/tools display-packages
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/npe2 validate cystviewer --imports
	OMP_NUM_THREADS=1 $(SCREEN) $(BIN)/pytest -n 2 --dist loadgroup

benchmark: .venv/tools .venv/peers .venv/pyradiomics .venv/flash-radiomics $(if $(PYTHON312),.venv/pictologics) \
		display-packages
	$(SCREEN) $(BIN)/python -m benchmarks $(FEATURES)

# Ultralytics is a yardstick and no dependency, so it stays out of the environment.
.venv/peers: | $(BIN)/pip
	$(BIN)/pip install --no-deps --target $@ ultralytics

# PyRadiomics needs a C compiler, and its build does not declare NumPy.
.venv/pyradiomics:
	$(PYTHON) -m venv $@
	$@/bin/pip install numpy setuptools wheel
	$@/bin/pip install --no-build-isolation pyradiomics==3.0.1 scipy

# It declares none of its dependencies.
.venv/flash-radiomics:
	$(PYTHON) -m venv $@
	$@/bin/pip install flash-radiomics h5py SimpleITK pykwalify PyWavelets scikit-image scikit-learn trimesh

# Pictologics needs Python 3.12, and is left out without it.
.venv/pictologics:
	$(PYTHON312) -m venv $@
	$@/bin/pip install pictologics SimpleITK

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/app: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e ".[gui]"
	touch $@

.venv/tools: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e ".[gui,test]"
	touch $@ .venv/app

# On Debian and Ubuntu, and only if any is missing.
display-packages:
	@if command -v apt-get >/dev/null && apt-get --simulate --no-upgrade --no-install-recommends install \
		$(DISPLAY_PACKAGES) 2>&1 | grep -qE '^(Inst|E:) '; then \
		$(AS_ROOT) apt-get update && $(AS_ROOT) env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y --no-upgrade --no-install-recommends $(DISPLAY_PACKAGES); fi
