# rust-libp2p swarms over TCP and noise, on sansmux-libp2p and on the stock muxer: ping, identify, request-response,
# gossipsub, and 64 MiB each way.

build_rust libp2p-swarms

# swarm_case DIALER LISTENER CLOSER
swarm_case() {
    local name="$suite: $1 dials $2, the $3 hangs up" log=$scratch/swarms.log
    if limited "$case_seconds" "$peers/libp2p-swarms" "$@" >"$log" 2>&1; then
        record ok "$name"
    else
        record FAIL "$name" "$log"
    fi
}

for closer in dialer listener; do
    swarm_case sansmux stock "$closer"
    swarm_case stock sansmux "$closer"
    swarm_case sansmux sansmux "$closer"
done
