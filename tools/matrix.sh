#!/usr/bin/env bash
# Builds one wheel from a snapshot of the tree and tests it, installed, in each named environment (default: all).
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
work=$(realpath -m "${MATRIX_DIR:-$root/.venv-matrix}")
dependencies=(absl-py cffi google-crc32c lazy_loader ml_dtypes numpy protobuf pyarrow tqdm)
test_tools=(build hypothesis pandas pytest pytest-timeout scikit-learn 'setuptools>=77')
unset PYTHONDONTWRITEBYTECODE PYTHONPATH TF_CFFI_LIBRARY CONDA_PREFIX

install() { "$python" -m pip install --quiet --disable-pip-version-check --no-compile "$@"; }
build_wheel() { "$run/builder/bin/python" -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$1" "$snapshot"; }
make_venv() { test -x "$python" || "$1" -m venv "$prefix"; }

# The lower bounds of pyproject.toml.
prepare_oldest() {
    make_venv "${PYTHON_OLDEST:-python3.10}"
    install tensorflow==2.18.0 absl-py==1.0.0 cffi==1.17.0 google-crc32c==1.6.0 lazy_loader==0.6 ml_dtypes==0.4.0 numpy==1.26.0 protobuf==4.25.0 pyarrow tqdm==4.60.0 "${test_tools[@]}"
}

prepare_cpu() {
    make_venv "${PYTHON_NEWEST:-python3.13}"
    # The official package, which the tests compare with, fails to import with NumPy 2.6.
    install --upgrade tensorflow-cpu 'numpy<2.5' "${dependencies[@]}" "${test_tools[@]}"
}

prepare_conda() {
    test -x "$python" || "${MICROMAMBA:-micromamba}" create --quiet --yes --prefix "$prefix" \
        --override-channels --channel conda-forge python=3.12 pip 'libtensorflow=*=cpu*'
    install "${dependencies[@]}" "${test_tools[@]}"
}

prepare_neighbours() {
    make_venv "${PYTHON:-python3}"
    install tensorflow torch==2.13.0 grpcio onnxruntime "${dependencies[@]}" hypothesis pytest pytest-timeout
    tests=("$snapshot/tests/core/native/test_beside_other_libraries.py")
}

# The call layer under AddressSanitizer, which also watches every copy that it makes into the library's memory.
prepare_sanitized() {
    make_venv "${PYTHON:-python3}"
    install tensorflow "${dependencies[@]}" hypothesis pytest pytest-timeout
    wheel=$run/sanitized
    rm -rf "$snapshot/build"
    CFLAGS='-fsanitize=address -fno-omit-frame-pointer' build_wheel "$wheel"
    # The sanitizer has to find the C++ runtime at its start. Python and TensorFlow keep memory until they exit.
    # Its quarantine of freed memory, 256 MB by default, would look like a leak.
    launcher=(env "LD_PRELOAD=$(cc -print-file-name=libasan.so) $(cc -print-file-name=libstdc++.so.6)"
        ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:quarantine_size_mb=16 PYTHONMALLOC=malloc)
    tests=("$snapshot"/tests/core/{session/test_{session,partial_runs,aliasing},test_{tensor,eager}}.py
        "$snapshot"/tests/{autodiff/test_tapes,control/test_traced_functions}.py)
}

# Real TensorFlow 1.15.5 confirms the recordings, and then the wheel is compared with them.
prepare_tensorflow1() {
    local old=$prefix-oracle/bin/python
    test -x "$old" || "${MICROMAMBA:-micromamba}" create --quiet --yes --prefix "$prefix-oracle" \
        --override-channels --channel conda-forge python=3.7 pip
    python=$old install tensorflow==1.15.5 'protobuf<3.21' scipy
    "$old" "$snapshot/tests/compat/oracle.py" --check
    make_venv "${PYTHON:-python3}"
    install tensorflow scipy tensorboard 'numpy<2.5' "${dependencies[@]}" hypothesis pytest pytest-timeout
    export TF_CFFI_TEST_TENSORFLOW1=$old
    tests=("$snapshot/tests/compat" "$snapshot/tests/project/test_generated_files.py")
}

run_tests() { "${launcher[@]}" "$python" -m pytest --quiet -o "cache_dir=$prefix/pytest-cache" "${tests[@]}" "$@"; }

# Runs in an empty folder, so that only the installed package can be imported.
test_in() {
    local prefix=$work/$1 python=$work/$1/bin/python tests=("$snapshot/tests") wheel=$run/wheel launcher=()
    "prepare_$1"
    install --no-deps --force-reinstall "$wheel"/*.whl
    cd "$run/empty"
    "${launcher[@]}" "$python" -c 'import sys, tf_cffi.core.native.bindings as n
assert n.__file__.startswith(sys.prefix), n.__file__
print("Python", sys.version.split()[0], "with TensorFlow", n.LIBRARY_VERSION, "from", n.LIBRARY_PATH)'
    eval "set -- ${PYTEST_ARGS:-}"
    if (($#)); then
        run_tests "$@"
    else
        run_tests -m 'not kernels'
        # Status 5 says that none of an environment's tests depends on the kernels.
        for onednn in 1 0; do TF_ENABLE_ONEDNN_OPTS=$onednn run_tests -m kernels || (($? == 5)); done
    fi
}

mkdir -p "$work"
run=$(mktemp --directory "$work/run.XXXXXX")
trap 'rm -rf "$run"' EXIT
snapshot=$run/source
mkdir "$snapshot" "$run/empty"
git -C "$root" ls-files -z --cached --others --exclude-standard |
    tar --create --directory "$root" --null --ignore-failed-read --files-from - | tar --extract --directory "$snapshot"
"${PYTHON:-python3}" -m venv "$run/builder"
build_wheel "$run/wheel"

(($#)) || set -- oldest cpu conda neighbours sanitized tensorflow1
failed=()
for name; do
    echo "== $name"
    # In the background, because bash ignores `set -e` inside a command whose status is tested.
    test_in "$name" &
    wait $! || failed+=("$name")
done
((${#failed[@]} == 0)) || { echo "Failed in: ${failed[*]}" >&2; exit 1; }
