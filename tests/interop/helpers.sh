# Functions for the suites. `run` provides $scratch and $suite, and starts them in this directory.
# A case that fails is recorded and returns 0, so that the suite goes on.

case_seconds=${INTEROP_CASE_SECONDS:-60}
setup_seconds=1200
runtimes=(tokio smol async-std)
target=${CARGO_TARGET_DIR:-$(cd ../.. && pwd)/target}
# Our `peer`, and the directory of the other programs, once they are built.
peer=$target/debug/peer
peers=$target/debug
server_pid=

# record ok|FAIL NAME [LOG...]: counts a result, and shows the end of each log.
record() {
    printf '%-4s %s\n' "$1" "$2" | tee -a "$scratch/results"
    local log
    for log in "${@:3}"; do
        tail -n 20 "$log" | sed "s/^/       $(basename "$log" .log): /"
    done
}

# limited SECONDS COMMAND...
limited() {
    local status=0
    timeout --kill-after=5 "$@" </dev/null || status=$?
    if ((status == 124)); then echo "timed out after $1 s" >&2; fi
    return "$status"
}

# Installing and building

# setup NAME COMMAND...: a step that counts only if it fails, as the cases that need it then do.
setup() {
    echo "     $suite: preparing $1"
    limited "$setup_seconds" "${@:2}" >"$scratch/setup.log" 2>&1 ||
        record FAIL "$suite: preparing $1" "$scratch/setup.log"
}

# need_debian PACKAGE...
need_debian() {
    local package missing=() sudo=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    if ((${#missing[@]} == 0)); then return; fi
    if ((EUID != 0)); then sudo=(sudo --non-interactive); fi
    setup "Debian's package lists" "${sudo[@]}" apt-get update
    setup "${missing[*]}" "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y --no-install-recommends "${missing[@]}"
}

# unpack_debian PACKAGE: puts its files under $target/interop/PACKAGE. Installing it would start a service.
unpack_debian() {
    local directory=$target/interop/$1 sudo=()
    if [[ -d $directory ]]; then return; fi
    if ((EUID != 0)); then sudo=(sudo --non-interactive); fi
    mkdir -p "$target/interop"
    setup "Debian's package lists" "${sudo[@]}" apt-get update
    setup "$1" bash -c 'cd "$scratch" && apt-get download "$1" && dpkg --extract "$1"_*.deb "$2"' _ "$1" "$directory"
}

# install_conda PACKAGE VERSION: installs it from conda-forge under $target/interop/PACKAGE-VERSION.
install_conda() {
    local directory=$target/interop/$1-$2
    [[ -d $directory/bin ]] ||
        setup "$1 $2" micromamba create --yes --prefix "$directory" --override-channels --channel conda-forge "$1=$2"
}

# build_ours NAME CARGO-OPTION...: builds programs of our own workspace.
build_ours() {
    setup "$1" cargo build --manifest-path ../../Cargo.toml --target-dir "$target" "${@:2}"
}

build_our_peer() {
    build_ours peer -p sansmux-tests --bin peer
}

# build_rust DIRECTORY [CARGO-OPTION...]: builds a nested crate's programs into $peers.
build_rust() {
    setup "$1" cargo build --locked --manifest-path "$1/Cargo.toml" \
        --target-dir "$target" "${@:2}"
}

# build_go DIRECTORY DEBIAN-PACKAGE...: builds $peers/DIRECTORY from Debian's Go libraries alone.
build_go() {
    need_debian golang-go "${@:2}"
    setup "$1" env GO111MODULE=off GOPATH=/usr/share/gocode GOPROXY=off CGO_ENABLED=0 \
        GOCACHE="$target/interop/go-cache" go build -o "$peers/$1" "./$1"
}

# install_npm DIRECTORY: installs what its lock file names.
install_npm() {
    command -v npm >/dev/null || need_debian nodejs npm
    setup "$1" npm ci --prefix "$1" --prefer-offline --ignore-scripts --no-audit --no-fund
}

# install_python NAME REQUIREMENT...: makes an environment, and sets $python to its interpreter.
install_python() {
    python=$target/interop/python-$1/bin/python
    python3 -c 'import ensurepip' 2>/dev/null || need_debian python3-venv
    "$python" -c 'import pip' 2>/dev/null || setup "$1" python3 -m venv --clear "${python%/bin/python}"
    setup "${*:2}" "$python" -m pip install "${@:2}"
}

# Servers and cases

# start_server COMMAND...: waits for its line `listening ADDR` and sets $address. A shell runs one at a time.
start_server() {
    stop_server
    : >"$scratch/server.log"
    "$@" </dev/null >>"$scratch/server.log" 2>&1 &
    server_pid=$!
    local deadline=$((SECONDS + case_seconds))
    while server_is_running && ((SECONDS < deadline)); do
        address=$(sed -n '/^listening /{s///p;q}' "$scratch/server.log")
        if [[ $address ]]; then return; fi
        sleep 0.02
    done
    echo "it never printed 'listening ADDR'" >>"$scratch/server.log"
    return 1
}

server_is_running() {
    kill -0 "$server_pid" 2>/dev/null
}

stop_server() {
    if [[ $server_pid ]]; then
        { kill -KILL "$server_pid" && wait "$server_pid"; } 2>/dev/null || true
        server_pid=
    fi
}

# run_case NAME SERVER-COMMAND... -- CLIENT-COMMAND...
# Starts the server and runs the client, with the server's address in place of each {address}.
# Passes if the client exits 0 in time, and the server is still running and has not panicked.
run_case() {
    local name="$suite: $1" server=()
    shift
    while [[ $1 != -- ]]; do
        server+=("$1")
        shift
    done
    shift
    if ! start_server "${server[@]}"; then
        record FAIL "$name" "$scratch/server.log"
    elif limited "$case_seconds" "${@//'{address}'/$address}" >"$scratch/client.log" 2>&1 &&
        server_is_running && ! grep -q panicked "$scratch/server.log"; then
        record ok "$name"
    else
        server_is_running || echo "it exited" >>"$scratch/server.log"
        record FAIL "$name" "$scratch/client.log" "$scratch/server.log"
    fi
    stop_server
}

# background_case NAME SERVER-COMMAND... -- CLIENT-COMMAND...
# A run_case that mostly waits, beside the cases that follow. The suite has to end with `wait`.
background_case() {
    (
        results=$scratch/results
        scratch=$(mktemp -d -p "$scratch")
        ln -s "$results" "$scratch/results"
        server_pid=
        trap stop_server EXIT
        run_case "$@"
    ) &
}

# echo_cases WIRE NAME client|server 'STREAMSxBYTES...' COMMAND...
# Runs a program with the command line of `peer`, in the given role, against ours on each runtime.
echo_cases() {
    local wire=$1 name=$2 role=$3 loads=$4 runtime load serve check
    shift 4
    for runtime in "${runtimes[@]}"; do
        for load in $loads; do
            serve=(serve --wire "$wire" --listen 127.0.0.1:0)
            check=(check --wire "$wire" --connect '{address}' --streams "${load%x*}" --bytes "${load#*x}")
            if [[ $role == client ]]; then
                run_case "$name client, $runtime server, $load" \
                    "$peer" "${serve[@]}" --runtime "$runtime" -- "$@" "${check[@]}"
            else
                run_case "$runtime client, $name server, $load" \
                    "$@" "${serve[@]}" -- "$peer" "${check[@]}" --runtime "$runtime"
            fi
        done
    done
}
