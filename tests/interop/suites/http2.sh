# HTTP/2 against curl, nghttp2's tools, Node and the crate `h2`, in both roles.

need_debian curl iproute2 nghttp2-client nghttp2-server
command -v node >/dev/null || need_debian nodejs
install_conda libnghttp2 1.68.1
build_our_peer
build_ours http2-scenarios -p sansmux-tests --bin http2-scenarios
build_ours examples -p sansmux-tokio --example http2-get --example http2-server
build_rust rust-peers --bin h2-peer

scenarios=$target/debug/http2-scenarios
examples=$target/debug/examples
tools=http2-peers/tools
node_peer=http2-peers/node-peer.mjs
listen=(serve --listen 127.0.0.1:0)

mkdir -p "$scratch/site"
head -c 8000000 /dev/urandom >"$scratch/upload"
printf 'early\n%.0s' {1..200000} >"$scratch/site/early"

# nghttpd does not say which port it was given, so a second process looks that up.
serve_nghttpd() {
    local pid=$BASHPID
    while kill -0 "$pid" && ! ss -Hltnp | awk "/pid=$pid,/ { print \"listening\", \$4 }" | grep .; do
        sleep 0.02
    done &
    exec "${nghttpd:-nghttpd}" --no-tls -a 127.0.0.1 -d "$scratch/site" "$@" 0
}

# scenario_case NAME SCENARIO SERVER-COMMAND... -- CLIENT-COMMAND...
scenario_case() {
    run_case "$1, $2" "${@:3}" --connect '{address}' --scenario "$2" --bytes 4000000
}

# Loads are STREAMSxBYTES: empty bodies, more streams than a server admits, and many windows.
loads='8x0 500x1000 4x4000000'

for role in client server; do
    echo_cases http2 h2 "$role" "$loads" "$peers/h2-peer"
    echo_cases http2 node "$role" "$loads" "$node_peer"
done

# Our server

for check in curl-{get,head,upload,echo,continue} nghttp-{get,continuation,echo} h2load-{get,echo}; do
    run_case "$check" "$peer" "${listen[@]}" --wire http2 --runtime tokio -- "$tools" "$check" '{address}'
done
run_case 'nghttp-echo with padding, small windows and no header table' "$scenarios" "${listen[@]}" -- \
    "$tools" nghttp-echo '{address}' --padding 255 --window-bits 12 --header-table-size 0
for check in curl-close nghttp-{trailers,early,close}; do
    run_case "$check" "$scenarios" "${listen[@]}" -- "$tools" "$check" '{address}'
done
for scenario in trailers early server-close; do
    scenario_case 'h2 client' "$scenario" "$scenarios" "${listen[@]}" -- "$peers/h2-peer" check --streams 1
    scenario_case 'node client' "$scenario" "$scenarios" "${listen[@]}" -- "$node_peer" check
done

# Our client

for scenario in trailers early server-close client-close; do
    scenario_case 'h2 server' "$scenario" "$peers/h2-peer" "${listen[@]}" -- "$scenarios" check
    scenario_case 'node server' "$scenario" "$node_peer" "${listen[@]}" -- "$scenarios" check
done

# nghttpd_case STREAMSxBYTES [NGHTTPD-OPTION...]
nghttpd_case() {
    run_case "nghttpd, $*" serve_nghttpd --echo-upload "${@:2}" -- \
        "$peer" check --wire http2 --runtime tokio --connect '{address}' --streams "${1%x*}" --bytes "${1#*x}"
}

for load in $loads; do nghttpd_case "$load"; done
nghttpd_case 50x2000 --max-concurrent-streams 1
nghttpd_case 8x2000 --window-bits 3
# nghttpd checks our trailers but cannot echo them, so it is told what to send.
scenario_case nghttpd trailers serve_nghttpd --echo-upload --trailer 'x-verdict: complete' -- "$scenarios" check
scenario_case nghttpd early serve_nghttpd --early-response -- "$scenarios" check
scenario_case 'nghttpd with padding and no header table' client-close \
    serve_nghttpd --echo-upload --padding 255 --header-table-size 0 -- "$scenarios" check
# Unlike Debian's, this version limits the PRIORITY_UPDATE frames that it takes.
nghttpd=$target/interop/libnghttp2-1.68.1/bin/nghttpd \
    run_case 'nghttpd 1.68, an urgency for each of 3,000 requests' serve_nghttpd --echo-upload -- \
    "$scenarios" check --connect '{address}' --scenario urgencies --bytes 10

# The examples

for check in get-example get-example-errors; do
    run_case "$check" serve_nghttpd -- "$tools" "$check" '{address}' "$examples/http2-get"
done
for check in curl-{get,head,upload} both-examples; do
    run_case "server example, $check" "$examples/http2-server" 127.0.0.1:0 -- \
        "$tools" "$check" '{address}' "$examples/http2-get"
done

with_few_files() {
    ulimit -n 32
    exec "$@"
}

run_case 'server example, out of files' with_few_files "$examples/http2-server" 127.0.0.1:0 -- \
    "$tools" crowd '{address}'
