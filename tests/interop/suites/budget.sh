# The resident memory of `peer serve --budget` under 200 hoarders, and an honest client among them. `h2` with
# hyper's limits gets the same clients, for comparison. It reads /proc, so it needs Linux.

budget_mib=128
seconds=${BUDGET_SECONDS:-10}
profile=${BUDGET_PROFILE:-dev}
programs=$target/${profile/dev/debug}
build_ours 'peer and hoarders' --profile "$profile" -p sansmux-tests --bin peer --bin hoarders
build_rust rust-peers --profile "$profile" --bin h2-peer

resident_mib() {
    awk -v field="$1:" '$1 == field { print int($2 / 1024) }' "/proc/$server_pid/status"
}

# hoard WIRE [HOARDERS-OPTION...]: sets $growth in MiB, and $checks and $failures of the honest client.
hoard() {
    local before hoarders
    before=$(resident_mib VmRSS) checks=0 failures=0
    "$programs/hoarders" --wire "$1" --port "${address##*:}" --clients 200 --seconds "$seconds" "${@:2}" \
        >"$scratch/hoarders.log" 2>&1 &
    hoarders=$!
    : >"$scratch/client.log"
    while sleep 0.2 && kill -0 "$hoarders" 2>/dev/null; do
        checks=$((checks + 1))
        limited "$case_seconds" "$programs/peer" check --wire "$1" --runtime tokio --connect "$address" \
            --streams 16 --bytes 1000000 >>"$scratch/client.log" 2>&1 || failures=$((failures + 1))
    done
    wait "$hoarders"
    growth=$(($(resident_mib VmHWM) - before))
}

for tricks in '' '--trick upload'; do
    for wire in yamux http2; do
        start_server "$programs/peer" serve --wire $wire --runtime tokio --budget $budget_mib
        hoard $wire $tricks
        name="$suite: $wire, ${tricks:-every trick}: grew by $growth MiB; $failures of $checks checks failed"
        if ((growth <= budget_mib * 3 / 2 && checks > 0 && failures == 0)); then
            record ok "$name"
        else
            record FAIL "$name" "$scratch/client.log" "$scratch/hoarders.log"
        fi
    done
    start_server "$programs/h2-peer" serve --listen 127.0.0.1:0 --limits hyper
    hoard http2 $tricks
    echo "     $suite: h2 with hyper's limits, ${tricks:-every trick}: grew by $growth MiB;" \
        "$failures of $checks checks failed"
done
